import json
import re
import subprocess

import pytest

from rig import HOOKGATE, is_gone, tool_call, wait_until

HOOK = "before_tool_call"
PLUGIN = f"""
@plugin.on("{HOOK}", priority=1)
def stamp(event):
    event.parameters["seen"] = 2**70

@plugin.guard("{HOOK}")
def judge(event):
    return {{"block": block, "ask": ask}}.get(event.tool_name, print)("because \\x1b[2J")

@plugin.on("{HOOK}", priority=-1)
def last(event):
    pass
"""


@pytest.fixture(scope="module")
def served(shared_rig):
    shared_rig.plugin("p", PLUGIN)
    shared_rig.serve('[plugins.p]\nscript = "p.py"')
    return shared_rig


@pytest.mark.parametrize(("outcome", "code"), [("pass", 0), ("block", 1), ("ask", 1)])
def test_emit_exits_with_zero_only_for_a_pass(served, outcome, code):
    result = served.cli("emit", HOOK, json.dumps(tool_call(outcome)), "--json")
    decision = json.loads(result.stdout)
    assert (result.returncode, decision["outcome"]) == (code, outcome)
    assert decision["payload"]["parameters"] == {"seen": 2**70}


def test_emit_draws_who_ran_and_who_was_never_reached(served):
    lines = served.cli("emit", HOOK, json.dumps(tool_call("block"))).stdout.splitlines()
    assert lines[0].startswith("BLOCK  before_tool_call")
    assert lines[1] == "  p: because \\x1b[2J"
    assert re.fullmatch(r"  p\.stamp +rewrite +[\d.]+ m?s +\|[ █]+\|", lines[2])
    assert re.fullmatch(r"  p\.last +not reached", lines[4])


def test_emit_reads_a_payload_as_a_windows_editor_saves_it(served):
    text = '\ufeff{\r\n  "toolName": "机密",\r\n\r\n  "parameters": {}\r\n}\r\n'
    result = served.cli("emit", HOOK, "-", "--json", input=text)
    assert json.loads(result.stdout)["payload"]["toolName"] == "机密"


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_emit_says_when_a_payload_is_not_utf8(served, encoding):
    data = '{"toolName": "café", "parameters": {}}'.encode(encoding)
    command = [*HOOKGATE, "emit", HOOK, "-"]
    result = subprocess.run(command, input=data, capture_output=True, env=served.env)
    assert result.returncode == 2
    assert result.stderr == b"Error: the payload is not UTF-8 text: save it as UTF-8\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["emit", HOOK, "{"], "not valid JSON"),
        (["emit", HOOK, "{}"], "must contain"),
        (["emit", "tool_call", "{}"], "did you mean"),
        (["emit", HOOK, "{}", "--address", "nowhere"], "not an address"),
        (["emit", HOOK, "{}", "--timeout", "0"], "positive"),
        (["check", "--config", "nope.toml"], "cannot read nope.toml"),
        (["serve", "--config", "nope.toml"], "cannot read nope.toml"),
        (["serve", "--listen", "nowhere"], "not an address"),
        (["replay", "hookgate.toml", "--config", ""], "cannot read"),
        (["init"], "exists already"),
    ],
)
def test_bad_input_exits_with_two_and_the_cause(served, arguments, message):
    result = served.cli(*arguments)
    assert (result.returncode, message in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(("table", "key"), [("log", "path"), ("plugins.p", "script")])
def test_check_names_a_path_that_cannot_be_looked_up(rig, table, key):
    rig.write("hookgate.toml", f'[{table}]\n{key} = "{"x" * 300}/file"')
    result = rig.cli("check")
    assert (result.returncode, f"{table}.{key}: there is no" in result.stderr) == (2, True)


def test_without_a_broker_emit_blocks_and_status_says_so(rig):
    result = rig.cli("emit", HOOK, json.dumps(tool_call()), "--timeout", "0.3")
    assert (result.returncode, "broker_unavailable" in result.stdout) == (1, True)
    result = rig.cli("status")
    assert (result.returncode, "no broker answers" in result.stderr) == (1, True)


def test_status_lists_each_chain_in_order(served):
    assert re.search(r"p\.stamp .* 5 s.*p\.judge .*p\.last", served.cli("status").stdout, re.S)


def test_the_help_lists_the_commands(rig):
    commands = re.findall(
        r"^  ([a-z-]+)  ", rig.cli("--help").stdout.partition("Get started:")[2], re.M
    )
    assert {"demo", "init", "serve", "emit", "status", "check"} < set(commands)


def test_init_then_serve_then_emit_on_the_default_socket(rig):
    del rig.env["HOOKGATE_ADDRESS"]
    assert rig.cli("init").returncode == rig.cli("check").returncode == 0
    rig.serve()
    # On a busy machine, the secrets guard connects before its rules are compiled.
    harmless = json.dumps(tool_call(command="ls"))
    wait_until(lambda: rig.cli("emit", HOOK, harmless).returncode == 0, timeout=90)
    stopped = rig.cli("emit", HOOK, json.dumps(tool_call(command="try-me")))
    assert "first: your first plugin works" in stopped.stdout


def test_the_demo_shows_each_case_and_leaves_nothing_behind(rig):
    (rig.dir / "tmp").mkdir()
    result = rig.cli("demo", env={"TMPDIR": str(rig.dir / "tmp")})
    assert result.returncode == 0, result.stderr
    assert re.findall(r"^(PASS|BLOCK)", result.stdout, re.M) == ["PASS"] * 2 + ["BLOCK"] * 4
    for words in (
        "safeSearch",
        "not reached",
        "sensitive word",
        "[timeout]",
        "sudo is not allowed",
    ):
        assert words in result.stdout
    pids = re.findall(r"(?:process |\()(\d+)", result.stdout)
    assert len(pids) == 8
    assert all(is_gone(int(pid)) for pid in pids)
    assert [path.name for path in rig.dir.rglob("*")] == ["tmp"]


@pytest.mark.parametrize("env", [{}, {"SSL_CERT_FILE": "ours.pem"}])
def test_loading_the_http_server_leaves_the_trusted_certificates_as_they_were(rig, env):
    code = (
        "import gc, os; from hookgate_broker.cli.commands.serve import load_http_server; "
        "load_http_server(); print(os.environ.get('SSL_CERT_FILE'), gc.isenabled())"
    )
    result = rig.run("python", "-c", code, env=env)
    assert result.stdout == f"{env.get('SSL_CERT_FILE')} True\n", result.stderr
