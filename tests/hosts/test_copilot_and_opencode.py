"""What the table of scenarios leaves out, on the real Copilot CLI and OpenCode."""

import contextlib
import http.client
import json
import subprocess

import psutil
import pytest

import asking_broker
from adapters import policy
from hosts.npm_programs import program
from hosts.scenarios import PRINT_SECRET, SECRET
from hosts.scripted_api import PROMPT
from rig import Rig, free_port, is_gone, wait_until

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(600)]
copilot = pytest.mark.parametrize("agent", ["copilot"], indirect=True)
opencode = pytest.mark.parametrize("agent", ["opencode"], indirect=True)

MESSAGE = {"parts": [{"type": "text", "text": PROMPT}]}


@pytest.mark.parametrize("agent", ["copilot", "opencode"], indirect=True)
def test_a_blocked_prompt_does_not_reach_the_model_and_the_user_is_told(agent):
    assert "FORBID" not in agent.run(prompt=f"{PROMPT} FORBID")
    assert "forbidden by the test" in agent.output


@copilot
@pytest.mark.parametrize("has_own_hook", [False, True])
def test_a_repositorys_claude_code_hook_guards_copilot_once(agent, has_own_hook):
    agent.rig.run("git", "init", "-q")
    agent.rig.env["COPILOT_ALLOW_ALL"] = "true"  # It trusts the folder.
    address = ["--address", agent.broker_rig.address]
    agent.rig.cli("install", "claude-code", "--settings", ".claude/settings.json", *address)
    if has_own_hook:
        agent.rig.cli("install", "vscode", *address)
    else:
        agent.install = lambda: None
    told = agent.run(agent.shell(f"touch original; {PRINT_SECRET}"))
    assert policy.made(agent.rig) == {"rewritten"}
    assert "[redacted]" in told
    assert SECRET not in told
    # The guard that takes the notes is called again after each of the two rewrites.
    hooks = [json.loads(note)["hook"] for note in agent.broker_rig.notes()]
    call = [*["before_tool_call"] * 2, *["after_tool_call"] * 2]
    assert hooks == ["session_start", "message_received", *call, "before_stop", "session_end"]


@copilot
def test_copilot_withholds_a_result_when_the_hook_cannot_start(agent):
    agent.tool_event = "PostToolUse"
    agent.break_tool_hook("/hookgate-hook", "/gone/hookgate-hook")
    told = agent.run(agent.shell(PRINT_SECRET))
    assert "its hook failed" in told
    assert SECRET not in told


@opencode
def test_opencodes_prompt_and_attached_file_are_redacted(agent):
    agent.rig.write("key.txt", f"in the file: {SECRET}\n")
    usual = agent.arguments
    agent.arguments = lambda prompt: [*usual(prompt), "--file", "key.txt"]
    told = agent.run(prompt=f"{PROMPT} typed: {SECRET}")
    assert "typed: [redacted]" in told
    assert "in the file: [redacted]" in told
    assert SECRET not in told


@opencode
def test_opencode_sends_nothing_when_hookgate_is_gone(agent):
    agent.install()
    plugin = agent.home / agent.hook_file
    plugin.write_text(plugin.read_text().replace("/hookgate-hook", "/gone/hookgate-hook"))
    assert PROMPT not in agent.run(agent.shell("touch ran"))
    assert "hookgate setup" in agent.output


@opencode
def test_the_output_of_opencodes_custom_command_is_redacted(agent):
    agent.rig.write(".opencode/commands/show.md", f"{PROMPT} Output: !`{PRINT_SECRET}`\n")
    agent.arguments = lambda prompt: ["run", "--command", "show"]
    told = agent.run()
    assert "Output: [redacted]" in told
    assert SECRET not in told


@opencode
def test_an_error_stays_redacted_when_opencodes_session_is_resumed(agent):
    agent.add_failing_mcp_server("vault")
    agent.run(agent.mcp("vault", "fail"))
    agent.arguments = lambda prompt: ["run", "--continue", prompt]
    told = agent.run()
    assert "[redacted]" in told
    assert SECRET not in told


@contextlib.contextmanager
def served_session(agent):
    """Runs OpenCode's server. Yields a function that posts to a new session of it."""
    port = free_port()
    argv = [program("opencode"), "serve", "--hostname", "127.0.0.1", "--port", str(port)]

    def post(path, body):
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        connection.request("POST", path, json.dumps(body), {"content-type": "application/json"})
        return connection.getresponse().read()

    options = {"env": agent.rig.env, "cwd": agent.rig.dir, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, **options) as server:
        try:
            assert any(b"listening" in line for line in server.stdout)
            session = json.loads(post("/session", {}))["id"]
            yield lambda action, body: post(f"/session/{session}/{action}", body)
        finally:
            server.kill()


@opencode
def test_the_output_of_a_command_typed_in_opencode_is_redacted(agent):
    """Only its server lets a test type one. OpenCode would also send it to get a title."""
    agent.install()
    with served_session(agent) as post:
        post("shell", {"agent": "build", "command": PRINT_SECRET})
        post("message", MESSAGE)
    assert [request[:200] for request in agent.api.requests if SECRET in request] == []
    assert "[redacted]" in agent.api.requests[-1]


@opencode
def test_a_call_that_the_user_has_aborted_leaves_its_approval_for_the_repeat(agent):
    command = agent.shell("echo ASK >> runs")
    with contextlib.closing(Rig()) as broker_rig:
        bot = asking_broker.serve(broker_rig)
        agent.broker_rig = broker_rig
        agent.install("--wait", 200)
        agent.api.load([command], [])
        with served_session(agent) as post:
            post("prompt_async", MESSAGE)
            wait_until(lambda: broker_rig.status()["waiting_hosts"], 120)
            [hook] = hooks_that_wait_at(broker_rig.address)
            post("abort", {})
            wait_until(lambda: is_gone(hook.pid))
            bot.answer(bot.next().id)
            agent.api.load([command], [])
            post("message", MESSAGE)
    assert (agent.rig.dir / "runs").read_text() == "ASK\n"


def hooks_that_wait_at(address):
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):  # It has ended meanwhile.
            if {address, "--wait"} <= set(child.cmdline()):
                yield child
