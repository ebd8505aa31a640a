import re

import pytest

from hookgate import InvalidEvent
from hookgate_broker import preflight
from hookgate_broker.config.load import load
from hookgate_broker.errors import ConfigError


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "hookgate.toml").write_bytes(text.encode(encoding))
        config = load(tmp_path / "hookgate.toml")
        return config, preflight.check(config, config.listen("unix:/tmp/unused.sock"))

    return read


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[broker]\ntimeout =\u00a01", "column 10): there is a NO-BREAK SPACE there"),
        ("[log]\npath = \u201cx\u201d", "there is a LEFT DOUBLE QUOTATION MARK there"),
        ("```toml\n[broker]\n```", "there is a GRAVE ACCENT there"),
        ("[plugins.a]\nrevision = 1", "unknown key 'revision'"),
        ("[plugin.a]", "unknown table 'plugin'; did you mean 'plugins'?"),
        ("[plugins.a]\ntimout = 1", "plugins.a: unknown key 'timout'; did you mean 'timeout'?"),
        ('[plugins.a]\ntimeout = "1s"', "plugins.a.timeout: expected `float`, got `str`"),
        ("[plugins.a]\ntimeout = 0", "plugins.a.timeout: expected `float` > 0"),
        ("[plugins.a]\ntimeout = nan", "plugins.a.timeout"),
        ("[plugins.a]\npriority = true", "plugins.a.priority: expected `int`, got `bool`"),
        ('[plugins.a]\non_failure = "open"', "plugins.a.on_failure: it must be 'block' or 'skip'"),
        ('[plugins.a]\ncommand = "./a"', "plugins.a.command: expected `array`"),
        ('[plugins.a]\ncommand = ["./a"]', "plugins.a.command: cannot find or run './a'"),
        ('[plugins.a]\nscript = "a.py"', "plugins.a.script: there is no file"),
        ('[plugins.a]\nscript = "a"\nbuiltin = "b"', "only one of script, command and builtin"),
        ('[plugins.a]\nhooks = ["before_tool"]', "did you mean 'before_tool_call'?"),
        ("[plugins.a]\nhooks = []", "plugins.a.hooks"),
        ("[plugins.a]\n[plugins.a]", "line 2"),
        ('[plugins."a b"]', "plugins.'a b': a name is"),
        ("[[plugins]]", "write each entry as [plugins.NAME]"),
        ("[plugins]\na = 1", "plugins.a: expected a table"),
        ("[limits]\ndepth = 100000", "limits.depth"),
        ("[log]", "log: object missing required field `path`"),
        ('[hooks.x]\nverdicts = ["ask", "answer"]', "both ask and answer"),
        ('[hooks.x]\nmatch = "a"\nrewritable = "a"', "hooks.x.match"),
        ('[hooks.x]\nschema = { type = "thing" }', "hooks.x.schema"),
        ('[hooks.x]\nschema = { "$ref" = "file:///dev/null" }', "only point inside the schema"),
        ("[hooks.session_end]", "built in"),
        ("version = 2", "version"),
    ],
)
def test_a_mistake_is_named(read, text, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        read(text)


def test_a_file_from_a_windows_editor_reads_like_a_clean_one(read):
    text = '# 配置\n\n[plugins.a]\nsettings = { word = "机密", text = """\nx\ny""" }\n'
    config, _ = read(text.replace("\n", "\r\n"), "utf-8-sig")
    assert config.plugins["a"].settings == {"word": "机密", "text": "x\ny"}


def test_another_encoding_is_named(read):
    with pytest.raises(ConfigError, match="save it as UTF-8"):
        read("[plugins.a]", "utf-16")


def test_relative_paths_start_at_the_file(read, tmp_path):
    config, _ = read('[broker]\nlisten = "unix:gate.sock"')
    assert config.resolve("x") == tmp_path / "x"


def test_timeouts_that_cannot_fit_are_reported(read):
    _, warnings = read("[plugins.a]\ntimeout = 30")
    assert "plugins.a.timeout is 30 s" in warnings[0]
    _, warnings = read('[plugins.a]\ntimeout = 10\non_failure = "skip"\n[plugins.b]')
    assert "can use up broker.event_timeout" in warnings[0]
    assert read("[plugins.a]\n[plugins.b]\n[plugins.c]")[1] == []


def test_a_custom_hook_checks_its_schema_and_the_common_fields(read):
    config, _ = read('[hooks.pay]\nschema = { required = ["amount"] }\nverdicts = ["cancel"]')
    hook = config.hooks["pay"]
    assert hook.verdicts == {"block"}
    hook.validate({"amount": 1})
    for payload in ({}, [], {"amount": 1, "conversationId": 5}):
        with pytest.raises(InvalidEvent, match="pay: payload"):
            hook.validate(payload)
