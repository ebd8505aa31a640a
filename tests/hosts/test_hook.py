"""hookgate-hook against each agent's contract. tests/hosts runs the real Codex and Gemini CLI."""

import json
import signal
import subprocess
import sys

import pytest

from adapters import policy
from rig import free_port

HOSTS = ["claude-code", "codex", "gemini"]
each_host = pytest.mark.parametrize("host", HOSTS)


def event(host, stage="before", **fields):
    names = {"before": "PreToolUse", "after": "PostToolUse", "prompt": "UserPromptSubmit"}
    if host == "gemini":
        names = {"before": "BeforeTool", "after": "AfterTool", "prompt": "BeforeAgent"}
    base = {"hook_event_name": names[stage], "session_id": "s1", "cwd": "/project"}
    if stage != "prompt":
        base["tool_name"] = "run_shell_command" if host == "gemini" else "Bash"
        base["tool_input"] = {"command": fields.pop("command", "ls")}
    marks = {"codex": {"turn_id": "t", "model": "m"}, "claude-code": {"prompt_id": "p"}}
    return base | marks.get(host, {}) | fields


def run(rig, host, data, *options, env=None):
    data = data if isinstance(data, bytes) else json.dumps(data, ensure_ascii=False).encode()
    argv = ["hookgate-hook", host, *options]
    done = subprocess.run(argv, input=data, capture_output=True, env=rig.env | (env or {}))
    assert b"Traceback" not in done.stderr
    return done


def reply(rig, host, data, *options, env=None):
    done = run(rig, host, data, *options, env=env)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.decode("ascii"))


def denial(host, reply):
    """The reason, if the reply is exactly the agent's form for denying a tool call."""
    if host == "gemini":
        assert reply == {"decision": "deny", "reason": reply.get("reason")}
        return reply["reason"]
    reason = reply["hookSpecificOutput"]["permissionDecisionReason"]
    assert reply == specific(permissionDecision="deny", permissionDecisionReason=reason)
    return reason


def specific(name="PreToolUse", **fields):
    return {"hookSpecificOutput": {"hookEventName": name, **fields}}


@each_host
def test_no_objection_is_never_a_grant(gate, host):
    assert reply(gate, host, event(host)) == {}
    assert reply(gate, host, event(host, "after", tool_response={"a": "b"})) == {}
    assert reply(gate, host, event(host, "prompt", prompt="hello")) == {}
    seen = policy.seen(gate)
    assert (seen["conversationId"], seen["cwd"], seen["command"]) == ("s1", "/project", "ls")
    assert seen["context"]["host"] == policy.seen(gate, "message_received")["channel"] == host


@each_host
def test_the_example_guard_blocks_the_command(gate, host):
    blocked = reply(gate, host, event(host, command=policy.FORBIDDEN))
    assert denial(host, blocked) == "hookgate blocked this call: mkfs.none-such is not allowed"


def test_a_rewrite_is_whole_and_carries_allow_on_codex_only(gate):
    given = {"command": "touch original", "unknown": 2**70}
    new = given | {"command": "touch rewritten"}
    assert [reply(gate, host, event(host, tool_input=given)) for host in HOSTS] == [
        specific(updatedInput=new),
        specific(permissionDecision="allow", updatedInput=new),
        specific("BeforeTool", tool_input=new),
    ]


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"command": "echo EXTRA"}, "only the `command`"),
        ({"command": "echo original \ud83d"}, "lone surrogate"),
        ({"tool_name": "x", "tool_input": "original"}, "cannot change this tool's input"),
    ],
)
def test_a_rewrite_that_codex_would_drop_is_refused(gate, fields, why):
    data = json.dumps(event("codex", **fields)).encode()
    assert why in denial("codex", reply(gate, "codex", data))


def test_claude_code_asks_about_the_rewritten_call(gate):
    assert reply(gate, "claude-code", event("claude-code", command="ASK original")) == specific(
        permissionDecision="ask",
        permissionDecisionReason="hookgate asks for approval: are you sure?",
        updatedInput={"command": "ASK rewritten"},
    )


@each_host
def test_an_ask_that_nobody_would_see_is_refused(gate, host):
    asked = event(host, command="ASK", permission_mode="bypassPermissions")
    assert "are you sure? (refused, because" in denial(host, reply(gate, host, asked))


@each_host
@pytest.mark.parametrize(
    ("prompt", "said"),
    [("FORBID", "forbidden by the test"), ("PING", "pong"), ("pw hunter2", "pw [redacted]")],
)
def test_a_prompt_that_is_blocked_answered_or_rewritten_stops(gate, host, prompt, said):
    stopped = reply(gate, host, event(host, "prompt", prompt=prompt))
    assert stopped["decision"] == ("deny" if host == "gemini" else "block")
    assert stopped["reason"].endswith(said)


def after_claude(gate, tool, response):
    after = event("claude-code", "after", tool_name=tool, tool_response=response)
    return reply(gate, "claude-code", after)


def test_claude_code_gets_a_rewritten_result_in_the_tools_shape(gate):
    output = {"stdout": "pw hunter2", "stderr": "", "interrupted": False, "isImage": False}
    assert after_claude(gate, "Bash", output) == specific(
        "PostToolUse", updatedToolOutput=output | {"stdout": "pw [redacted]"}
    )


@pytest.mark.parametrize("text", ["CLASSIFIED", "FLATTEN"])
def test_claude_code_gets_a_withheld_result_in_the_tools_shape(gate, text):
    output = {"stdout": text, "stderr": "", "interrupted": False, "isImage": False}
    withheld = after_claude(gate, "Bash", output)
    expected = output | {"stdout": withheld["reason"]}
    assert withheld["hookSpecificOutput"]["updatedToolOutput"] == expected
    found = {"mode": "content", "numFiles": 1, "filenames": [text], "content": text}
    withheld = after_claude(gate, "Grep", found)
    expected = found | {"filenames": [], "content": "[withheld]"}
    assert withheld["hookSpecificOutput"]["updatedToolOutput"] == expected
    assert withheld["continue"] is False


@pytest.fixture
def claude(gate, tmp_path):
    """Sends Claude Code's events, with a settings folder in which conversations can be held."""

    def send(name, **fields):
        given = {"hook_event_name": name, "tool_calls": [], "prompt": "go on"} | fields
        home = {"CLAUDE_CONFIG_DIR": str(tmp_path)}
        return reply(gate, "claude-code", event("claude-code", **given), env=home)

    return send


def test_a_failed_tools_refused_output_holds_its_conversation_and_no_other(claude):
    assert claude("PostToolUseFailure", error="Exit 1") == claude("PostToolBatch") == {}
    claude("PostToolUseFailure", error="Exit 1 hunter2")
    assert claude("PostToolBatch")["continue"] is False
    assert claude("PreCompact")["decision"] == "block"
    assert claude("PostToolBatch", session_id="s2") == claude("PostToolBatch", agent_id="a") == {}

    # The model can schedule a prompt, but it has not seen the number.
    advice = claude("UserPromptSubmit", prompt="hookgate continue")["reason"]
    assert "/clear" in advice
    words = advice.split('"')[-2]
    assert claude("UserPromptSubmit", prompt=f" {words.upper()}.") == claude("PostToolBatch") == {}


def test_no_message_goes_to_a_subagent_that_may_be_held(claude):
    def is_sent(to, **fields):
        return claude("PreToolUse", tool_name="SendMessage", tool_input={"to": to}, **fields) == {}

    held = "a0123456789abcdef"
    claude("PostToolUseFailure", error="hunter2", agent_id=held)
    assert not any(map(is_sent, [held, held[:8], "worker"]))
    assert all(map(is_sent, ["main", "a0123456789abcde0"]))
    assert is_sent("worker", session_id="s2")


def test_a_batch_is_checked_again_where_no_refusal_can_be_remembered(gate):
    nowhere = {"CLAUDE_CONFIG_DIR": str(gate.dir / "none")}
    for text, stops in [("hunter2", True), ("fine", False)]:
        call = {"tool_name": "Bash", "tool_input": {}, "tool_response": text}
        batch = event("claude-code", hook_event_name="PostToolBatch", tool_calls=[call])
        assert ("stopReason" in reply(gate, "claude-code", batch, env=nowhere)) is stops


@pytest.mark.parametrize(
    ("prompt", "refused"),
    [
        ("see @key.txt.", True),
        ('see @"my key.txt"', True),
        ("见。@key.txt吧", True),
        ("@key.txt#L2-9", True),
        ("@key.txt#L1", False),
        ("mail me@key.txt about @nothing, @. or @\0", False),
    ],
)
def test_a_file_that_claude_code_would_attach_is_checked(gate, tmp_path, prompt, refused):
    for name in ("key.txt", "my key.txt"):
        (tmp_path / name).write_bytes(b"\xef\xbb\xbffine\r\nhunter2 \xff\r\n")
    sent = event("claude-code", "prompt", prompt=prompt, cwd=str(tmp_path))
    answer = reply(gate, "claude-code", sent)
    assert ("This is about @" in answer.get("reason", "")) if refused else answer == {}
    assert "hunter2" not in str(answer)


def test_gemini_prompts_are_matched_only_with_the_command_that_made_them(gate, tmp_path):
    command = tmp_path / ".gemini/commands/git/review.toml"
    command.parent.mkdir(parents=True)
    command.write_text("prompt = 'Review !{awk \"{print}\" FORBID} for {{args}}.'")
    for prompt, refused in [("Review a diff for me.", True), ("Review this, please.", False)]:
        sent = event("gemini", "prompt", prompt=prompt, cwd=str(tmp_path))
        assert bool(reply(gate, "gemini", sent)) is refused


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_one_added_or_dropped_field_locks_nobody_out(gate, host):
    today = event(host, model="m")
    for field in ("turn_id", "model", "prompt_id"):
        changed = today | {field: "new"}
        if field in today:
            del changed[field]
        assert reply(gate, host, changed) == {}, field
    other = "codex" if host == "claude-code" else "claude-code"
    assert b"turn_id" in run(gate, other, today).stderr


def test_plugins_get_what_geminis_model_would_read(gate):
    response = {"llmContent": "fine", "returnDisplay": "CLASSIFIED"}
    assert reply(gate, "gemini", event("gemini", "after", tool_response=response)) == {}
    response["error"] = {"message": "bad hunter2"}
    replaced = reply(gate, "gemini", event("gemini", "after", tool_response=response))
    assert replaced["reason"].endswith('{"output":"fine","error":"bad [redacted]"}')


def test_an_mcp_tool_has_the_same_name_from_gemini(gate):
    mcp = {"server_name": "my_fs", "tool_name": "write_file"}
    call = {"tool_name": "mcp_my_fs_write_file", "tool_input": {"path": "a"}, "mcp_context": mcp}
    reply(gate, "gemini", event("gemini", **call))
    seen = policy.seen(gate)
    assert (seen["toolName"], seen["paths"]) == ("mcp__my_fs__write_file", ["a"])


@each_host
def test_a_byte_order_mark_and_any_locale_change_nothing(gate, host):
    call = event(host, command="cat Łódź/日本語 original", workspace_roots=[])
    data = b"\xef\xbb\xbf" + json.dumps(call, ensure_ascii=False).encode() + b"\r\n"
    rewritten = reply(gate, host, data, env={"PYTHONIOENCODING": "cp1252", "LC_ALL": "C"})
    assert {"command": "cat Łódź/日本語 rewritten"} in rewritten["hookSpecificOutput"].values()


@pytest.mark.parametrize(
    "data", [b"", b"{", b"[]", b"\xff", b"[" * 100_000, b'{"hook_event_name": []}'], ids=range(6)
)
def test_unreadable_input_exits_2_with_a_reason(rig, data):
    done = run(rig, "codex", data)
    assert (done.returncode, done.stdout) == (2, b"")
    assert b"the hook's input is not" in done.stderr


@each_host
def test_another_agents_event_is_refused(gate, host):
    for other in set(HOSTS) - {host}:
        assert run(gate, host, event(other)).returncode == 2


@pytest.mark.parametrize("arguments", [["nobody"], ["codex", "--x=1"], ["codex", "--timeout", "0"]])
def test_a_wrong_command_line_is_a_refusal(rig, arguments):
    done = run(rig, arguments[0], event("codex"), *arguments[1:])
    assert (done.returncode, done.stdout) == (2, b"")
    assert done.stderr.startswith(b"hookgate could not check this")


def test_an_event_that_the_broker_rejects_is_refused(gate):
    for fields, cause in [({"tool_name": 1}, "toolName"), ({"command": "x" * 2**24}, "limit")]:
        assert cause in denial("codex", reply(gate, "codex", event("codex", **fields)))


@each_host
def test_a_broker_that_is_down_means_a_refusal(rig, host):
    refused = reply(rig, host, event(host), "--timeout", "0.2")
    assert denial(host, refused).startswith("hookgate could not check this")


def test_a_hung_broker_is_refused_on_the_hooks_own_deadline(rig):
    rig.serve().send_signal(signal.SIGSTOP)
    for host in HOSTS:
        assert "within 0.3 s" in denial(host, reply(rig, host, event(host), "--timeout", "0.3"))


def test_input_that_never_ends_is_refused(rig):
    argv = ["hookgate-hook", "codex", "--timeout", "0.2"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, env=rig.env) as process:
        assert process.wait() == 2


def test_it_moves_on_to_the_next_address(gate):
    address = f"unix:{gate.dir}/none,{gate.address}"
    assert reply(gate, "codex", event("codex"), "--address", address) == {}


def test_it_presents_a_token_and_replies_alike_on_a_socket_and_over_tcp(rig):
    token = rig.write("token", "a-token-of-the-host")
    token.chmod(0o600)
    tcp = f"127.0.0.1:{free_port()}"
    policy.serve(rig, f'broker.listen = ["{rig.address}", "{tcp}"]\nhosts.a.token_file = "token"')
    assert "needs a token" in denial("codex", reply(rig, "codex", event("codex")))
    for address in (rig.address, tcp):
        options = "--address", address, "--token-file", token
        passed, rewritten, blocked = (
            reply(rig, "codex", event("codex", command=command), *options)
            for command in ("ls", "touch original", policy.FORBIDDEN)
        )
        assert passed == {}
        assert rewritten["hookSpecificOutput"]["updatedInput"] == {"command": "touch rewritten"}
        assert denial("codex", blocked).startswith("hookgate blocked this call")


@pytest.mark.parametrize("name", ["PreToolUse", "PostToolUse"])
@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_it_loads_nothing_slow(gate, tmp_path, host, name):
    script = (
        "import sys; before = set(sys.modules); "
        "from hookgate_hosts.hook.program import Process, run; "
        "print(run(Process()).text, *set(sys.modules) - before)"
    )
    fields = event(host) | {"hook_event_name": name, "tool_response": "done"}
    command = ["env", f"HOME={tmp_path}", sys.executable, "-c", script, host]
    answer, *modules = gate.run(*command, input=json.dumps(fields)).stdout.split()
    assert answer == "{}"
    slow = {"asyncio", "dataclasses", "grpc", "hashlib", "importlib", "msgspec", "socket", "typing"}
    assert not slow & set(modules)
