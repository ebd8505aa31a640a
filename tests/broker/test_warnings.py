"""The broker's checks on `match`, and the warnings that `status` shows."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookgate import Plugin, block
from hookgate._protocol.errors import Refused
from hookgate.v1 import plugin_pb2
from hookgate_broker.chain.hooks import BUILT_IN
from hookgate_broker.plugins import globs
from hookgate_broker.testing import Harness
from raw import RawPlugin, registration
from rig import tool_call, wait_until

HOOK = "before_tool_call"


def harness(match, hook=HOOK):
    plugin = Plugin("p")
    plugin.guard(hook, match=match)(lambda event: block("seen"))
    return Harness(plugin)


@pytest.mark.parametrize(
    "glob",
    ["Bash|Write", "Bash,Write", "Bash, Write", "{Bash,Write}", "(Bash|Write)", ".*", ".*Edit",
     ".+", "^Bash$", r"mcp__\w+", "(?i)bash", "Bash(git *)", "!Read", " Bash", ""],
)  # fmt: skip
def test_a_glob_that_no_tool_can_match_is_refused(glob):
    with pytest.raises(Refused, match=r"<lambda>.*: match "):
        harness(["Read", glob]).emit(HOOK, tool_call())


@pytest.mark.parametrize(
    ("glob", "advice"),
    [
        ("bash", "the tool 'Bash'"),
        ("webfetch", "the tool 'WebFetch'"),
        ("NOTEBOOK*", "case-sensitive"),
        ("mcp__.*", "a dot there"),
        ("Bash Write", "give a list"),
        ("file_write", "kind of tool"),
    ],
)
def test_a_doubtful_glob_is_a_warning(glob, advice):
    gate = harness(glob)
    with pytest.warns(UserWarning, match=advice):
        assert gate.emit(HOOK, tool_call("other_tool")).proceed
    assert len(gate.warnings) == 1


@pytest.mark.parametrize(
    "match",
    ["Bash", "exec", "read", "shell", "web_*", "*", "[Bb]ash", ["bash", "Bash"], "github.*",
     "mcp__*__delete_*", "Search the web", "a[|]b", "[!_]*", "MCP:*", "send_email"],
)  # fmt: skip
def test_a_good_glob_gets_no_warning(match):
    gate = harness(match)
    gate.emit(HOOK, tool_call("other_tool"))
    assert gate.warnings == []


def test_a_channel_may_have_any_name_so_it_is_only_warned_of():
    gate = harness("sales, east", "message_sending")
    with pytest.warns(UserWarning, match="give a list"):
        decision = gate.emit("message_sending", {"message": {}, "channel": "sales, east"})
    assert decision.reason == "seen"
    assert harness("", "message_sending").emit("message_sending", {"message": {}}).reason == "seen"


def test_an_event_that_a_glob_misses_only_by_case_is_a_warning():
    gate = harness("sendmail")
    with pytest.warns(UserWarning, match="was not called for 'SendMail'"):
        assert gate.emit(HOOK, tool_call("SendMail")).proceed


def test_a_plugin_on_the_stubs_gets_the_checks_and_can_send_warnings(rig):
    broker = rig.serve("[plugins.p]", wait="listening")
    with RawPlugin(rig.address) as refused:
        refused.send(registration("p", match=["Bash|Write"], source="main.go:7"))
        code, text = refused.ending()
    assert (code, text.startswith("h (main.go:7): match 'Bash|Write'")) == (
        "INVALID_ARGUMENT",
        True,
    )

    with RawPlugin(rig.address, "p", match=["bash"]) as plugin:
        flood = [f"{number} {'x' * 2000}" for number in range(100)]
        plugin.send(plugin_pb2.AttachRequest(warnings=["[red]\x1b[2J\nmine"] * 2 + flood))
        wait_until(lambda: len(rig.status("p")["warnings"]) > 1)
        warnings = rig.status("p")["warnings"]
        shown = rig.cli("status").stdout
    assert (len(warnings), max(map(len, warnings))) == (21, 1000)
    for output in (shown, broker.log):
        assert "does not match the tool 'Bash'" in output
        assert output.count(r"[red]\x1b[2J\nmine") == 1

    wait_until(lambda: rig.status("p")["state"] == "absent")
    with RawPlugin(rig.address, "p", match=["Bash"]):
        assert rig.status("p")["warnings"] == []


@given(st.from_regex(r"[A-Za-z0-9_*?:/-][A-Za-z0-9_.*?:/-]{0,30}", fullmatch=True))
def test_no_glob_made_of_the_characters_of_tool_names_is_refused(glob):
    assert not any(mistake.certain for mistake in globs.mistakes([glob], BUILT_IN[HOOK]))


def test_the_names_under_tools_get_the_same_check(rig):
    rig.write("hookgate.toml", '[tools]\n"sh|zsh" = {kind = "shell"}\n"run_*" = {kind = "shell"}')
    result = rig.cli("check")
    assert result.returncode == 0
    assert "tools: the name 'sh|zsh' is read as one name" in result.stderr
    assert "run_*" not in result.stderr
