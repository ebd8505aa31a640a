"""A reload puts edited code in force, and `status` tells when older code still runs."""

import os
import sys

import pytest

from hookgate_broker.config.model import Config, PluginTable
from hookgate_broker.lifecycle.code_files import CodeFiles
from rig import HOOKGATE, Load, tool_call, wait_until

HOOK = "before_tool_call"
SCRIPT = '[plugins.p]\nscript = "p.py"\n'


def says(text):
    return f"plugin.guard({HOOK!r})(lambda event: block({text}))"


def reason(rig):
    return rig.client().emit(HOOK, tool_call()).reason


@pytest.mark.parametrize(
    ("entry", "more"),
    [(SCRIPT, "timeout = 4"), (f'[plugins.p]\ncommand = ["{sys.executable}", "p.py"]\n', "")],
    ids=["script", "command"],
)
def test_a_reload_restarts_a_plugin_whose_code_was_edited_and_fails_no_event(rig, entry, more):
    rig.plugin("p", says("'old'"))
    rig.serve(entry)
    rig.plugin("p", says("'new'"))
    rig.write("hookgate.toml", entry + more)
    assert "up (stale)" in rig.cli("status").stdout
    with Load(rig, threads=2) as load:
        assert rig.cli("reload").stdout == "reloaded: restarted p\n"
    assert load.seen == {("block", None, "old"), ("block", None, "new")}
    after = rig.status("p")
    assert (after["edited_files"], after["restarts"]) == ([], 0)
    rig.plugin("p", says("'new'"))  # Saved again, with no change.
    assert "restarted" not in rig.cli("reload").stdout
    assert rig.status("p")["pids"] == after["pids"]


def test_a_broken_edit_is_refused_and_does_not_count_against_the_running_plugin(rig):
    rig.plugin("p", "import words\n" + says("words.NO"))
    rig.write("words.py", "NO = 'old'")
    rig.serve(SCRIPT)
    rig.write("words.py", "NO = ")
    for command in ["reload"], ["plugin", "restart", "p"]:
        refused = rig.run(*HOOKGATE, *command)
        assert (refused.returncode, "SyntaxError" in refused.stderr) == (2, True)
    status = rig.status("p")
    assert (status["restarts"], status["exit_code"], status["last_output"]) == (0, None, [])
    assert status["edited_files"] == [str(rig.dir / "words.py")]
    assert reason(rig) == "old"
    rig.write("words.py", "NO = 'newer'")
    assert rig.cli("reload").returncode == 0
    assert reason(rig) == "newer"


def test_a_service_gets_a_setting_that_only_python_finds_unchanged(rig):
    config = "[plugins.p]\nsettings = {{ n = {} }}"
    rig.serve(config.format("1"), wait="listening")
    rig.service(rig.plugin("p", says("repr(plugin.settings['n'])")))
    for written, seen in ("true", "True"), ("1.0", "1.0"), ("1", "1"):
        rig.write("hookgate.toml", config.format(written))
        assert rig.cli("reload").returncode == 0
        wait_until(lambda: reason(rig) == seen, timeout=10)  # noqa: B023


FILES = {
    "bin/main.py": "\ufeffimport os, near as n\r\nfrom pack.sub import (\r\n  leaf,\r\n)\r\n",
    "bin/near.py": "def later():\n    import main, règles\n",
    "bin/règles.py": "",
    "bin/pack/__init__.py": "",
    "bin/pack/sub/leaf.py": "from .. import cousin\nfrom .twin import name",
    "bin/pack/sub/twin.py": "",
    "bin/pack/cousin.py": "",
    "bin/unused.py": "",
    "app/__main__.py": "from . import part",
    "app/part.py": "",
    "lib/main.mjs": "import {\na} from './a.js'; require(\"../lib/b\"); import('./c'); import 'x'",
    "lib/a.ts": "export * from './main.mjs'",
    "lib/b.json": "",
    "lib/c/index.js": "",
    "lib/x.js": "",
    "rules.yaml": "",
    "audit.jsonl": "",
}
MAIN = [name for name in FILES if name.startswith("bin/") and "unused" not in name]
NODE = [name for name in FILES if name.startswith("lib/") and "/x" not in name]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (PluginTable(script="bin/main.py"), MAIN),
        (PluginTable(command=("python3", "-u", "bin/main.py")), MAIN),
        (PluginTable(command=("python3", "-m", "app")), ["app/__main__.py", "app/part.py"]),
        (PluginTable(command=("sh", "-c", "exec python3 bin/main.py")), MAIN),
        (PluginTable(command=("node", "lib/main.mjs")), NODE),
        (PluginTable(command=("./bin/unused.py", "lib", "x" * 5000)), ["bin/unused.py"]),
        (PluginTable(command=("x", "--rules=rules.yaml", "--to", "audit.jsonl")), ["rules.yaml"]),
        (PluginTable(builtin="shell"), []),
    ],
)
def test_the_code_of_a_plugin_is_what_it_names_and_what_that_imports(rig, entry, expected):
    for name, text in FILES.items():
        rig.write(name, text)
    code = CodeFiles(entry, Config(path=rig.dir / "hookgate.toml"))
    assert code.edited() == []
    for name, text in FILES.items():
        rig.write(name, text + "\n\n")
    assert code.edited() == sorted(str(rig.dir / name) for name in expected)


def test_a_file_that_is_deleted_relinked_or_given_its_old_time_back_counts_as_edited(rig):
    config = Config(path=rig.dir / "hookgate.toml")
    script = rig.write("v1.py", "a = 1")
    rig.write("v2.py", "a = 2")
    link = rig.dir / "p.py"
    link.symlink_to("v1.py")
    through_link = CodeFiles(PluginTable(script="p.py"), config)
    direct = CodeFiles(PluginTable(script="v1.py"), config)
    link.unlink()
    assert through_link.edited() == [str(link)]
    link.symlink_to("v2.py")
    assert through_link.edited() == [str(link)]
    before = script.stat()
    rig.write("v1.py", "a = 3")
    os.utime(script, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert direct.edited() == [str(script)]
