import json
import re
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookgate_broker.conformance.suite import CHECKS
from hookgate_broker.replay.json_diff import differences
from rig import HOOKGATE, is_gone, tool_call, wait_until

MINIMAL = Path(__file__).with_name("minimal.py")


def rows(output):
    return {name: word for word, name in re.findall(r"^(\w{4})  \w+ +(\S+)", output, re.M)}


def test_a_minimal_loop_keeps_every_must_and_is_told_what_it_should_add(rig):
    result = rig.cli("conformance", "--", sys.executable, MINIMAL)
    lacks = dict.fromkeys(["concurrency", "cancel", "reconnect", "shutdown"], "warn")
    assert rows(result.stdout) == dict.fromkeys(CHECKS, "pass") | lacks
    assert "had to wait for a slow call" in result.stdout
    assert "exited with -15 before its `goodbye`" in result.stdout
    assert result.stdout.endswith(f"The plugin conforms: {len(CHECKS) - 4} pass, 4 warn\n")
    assert result.returncode == 0


def test_the_minimal_loop_works_under_a_real_broker(rig):
    rig.serve(f'[plugins.loop]\nscript = "{MINIMAL}"\nsettings = {{ stamp = "seen" }}')
    decision = rig.client().emit("before_tool_call", tool_call("rewrite", drop=1))
    assert (decision.outcome, decision.payload["parameters"]) == ("pass", {"stamp": "seen"})


def test_a_crash_fails_one_check_and_shows_the_output(rig):
    path = rig.write("crash.py", MINIMAL.read_text().replace("except Exception", "except KeyError"))
    result = rig.cli("conformance", "--only", "error", "--only", "rewrite", sys.executable, path)
    assert rows(result.stdout) == {"register": "pass", "error": "FAIL", "rewrite": "pass"}
    assert "| RuntimeError: told to fail" in result.stdout
    assert result.returncode == 1


def test_a_command_that_is_no_plugin_fails_once_and_its_output_stays_text(rig):
    result = rig.cli("conformance", "sh", "-c", r"printf '\033[2Jhello\n'; exit 3")
    assert rows(result.stdout) == dict.fromkeys(CHECKS, "skip") | {"register": "FAIL"}
    assert "it exited with 3 before a call to Attach" in result.stdout
    assert r"| \x1b[2Jhello" in result.stdout
    assert result.returncode == 1


def test_the_plugin_gets_the_callers_environment_but_not_its_credentials(rig):
    env = {"TOOLCHAIN": "kept", "HOOKGATE_TOKEN_FILE": "secret"}
    script = "echo $TOOLCHAIN,$HOOKGATE_TOKEN_FILE,$HOOKGATE_PLUGIN_ID"
    result = rig.cli("conformance", "--json", "sh", "-c", script, env=env)
    assert json.loads(result.stdout)["checks"][0]["output"] == ["kept,,conformance"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Missing argument"),
        (["./absent"], "cannot run ./absent: No such file"),
        (["--only", "pign", "true"], "did you mean 'ping'?"),
        (["--timeout", "nan", "true"], "--timeout must be"),
    ],
)
def test_bad_input_is_named(rig, arguments, message):
    result = rig.cli("conformance", *arguments)
    assert result.returncode == 2
    assert message in result.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_process_behind_even_in_a_background_job(rig, number):
    background = "sh", "-c", 'trap "" INT; exec "$@"', "sh"
    plugin = "sh", "-c", "echo $$ > notes; exec sleep 100"
    kit = rig.start(*background, *HOOKGATE, "conformance", *plugin)
    [pid] = wait_until(rig.notes)
    kit.send_signal(number)
    assert kit.wait(30) == 1
    assert "Aborted" in kit.log
    assert "Traceback" not in kit.log
    wait_until(lambda: is_gone(int(pid)))


VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 2**53, 2**53 + 1, 0.5, "", "0"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("0a"), inner),
    max_leaves=4,
)


@given(VALUES, VALUES)
def test_values_differ_exactly_when_their_json_does(one, other):
    same = json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
    assert (not any(differences(one, other, "x"))) == same
    assert not any(differences(one, json.loads(json.dumps(one, sort_keys=True)), "x"))
