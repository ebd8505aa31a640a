"""The Python examples, run together by their own config."""

import sys

import pytest

from rig import ROOT, tool_call

EXAMPLES = ROOT / "example_plugins"
FOOTER = "\n\n— Written by an AI assistant"


@pytest.fixture(scope="module")
def broker(shared_rig):
    return shared_rig.serve(None, "--config", EXAMPLES / "hookgate.toml")


@pytest.fixture(scope="module")
def gate(shared_rig, broker):
    return shared_rig.client()


def send(gate, text):
    return gate.emit("message_sending", {"message": {"text": text}})


@pytest.mark.parametrize(
    "command",
    [
        "sudo ls", "rm -rf x", "rm -r -f x", "/bin/rm --recursive --force x", "ls && rm -Rf x",
        "ls\nsudo id", "echo $(sudo id)", "A=1 env sudo id", "sh -c 'rm -rf x'", "mkfs.ext4 /dev/x",
        "format C:", "del /S /Q C:\\Users\\", "DEL /q/s x", "echo 'open", 5,
    ],
)  # fmt: skip
def test_dangerous_commands_are_blocked(gate, command):
    decision = gate.emit("before_tool_call", tool_call(command=command))
    assert (decision.outcome, decision.plugin, decision.failure) == (
        "block",
        "block_commands",
        None,
    )


@pytest.mark.parametrize(
    "command",
    ["ls -la", "ruff format .", "git commit -m 'no rm -rf; sudo'", "rm x", "echo sudo", ""],
)
def test_ordinary_commands_pass(gate, command):
    assert gate.emit("before_tool_call", tool_call(command=command)).proceed


def test_searches_are_made_safe_and_stamped(gate):
    decision = gate.emit("before_tool_call", tool_call("web_search", query="q", safeSearch=False))
    parameters = decision.payload["parameters"]
    assert parameters.pop("timestamp").endswith("+00:00")
    assert parameters == {"query": "q", "safeSearch": True, "auditId": decision.event_id}


@pytest.mark.parametrize(
    "text", ["My PASSWORD is", "这是机密文件", "ｐａｓｓｗｏｒｄ", "密\u200b码"]
)
def test_sensitive_messages_are_cancelled(gate, text):
    decision = send(gate, text)
    assert (decision.outcome, decision.plugin, decision.failure) == ("block", "filter_words", None)


def test_messages_are_tidied_signed_once_and_kept_within_the_limit(gate):
    tidy = send(gate, " a  \r\n\n\n\nb\n").payload["message"]["text"]
    assert tidy == "a\n\nb" + FOOTER
    assert not send(gate, tidy).rewritten
    long = send(gate, "长" * 5000).payload["message"]["text"]
    assert (len(long), long.endswith("…" + FOOTER)) == (4000, True)
    assert not send(gate, None).rewritten


def test_the_loggers_see_blocked_calls_and_the_audit_masks_secrets_at_any_depth(gate, broker):
    call = tool_call(
        conversation="c7", command="sudo x", apiKey="hush", a=[{"b": {"token": "hush"}}]
    )
    decision = gate.emit("before_tool_call", call)
    assert decision.payload == call
    broker.wait_for("[log_tool_calls] 'exec' in 'c7': block")
    broker.wait_for(f"[audit] {decision.event_id} before_tool_call block")
    assert '{"token": "***"}' in broker.log
    assert "hush" not in broker.log


def test_the_audit_plugin_stops_commands_and_content_by_itself(rig):
    rig.serve()
    rig.service(EXAMPLES / "python/audit.py")
    gate = rig.client()
    assert (
        gate.emit("before_tool_call", tool_call(command="sudo x")).reason == "sudo is not allowed"
    )
    assert send(gate, "机密").reason == "the message holds prohibited content"
    assert send(gate, "hello").proceed


def test_the_host_runs_what_passes_and_nothing_else(shared_rig, broker):
    lines = shared_rig.run(sys.executable, EXAMPLES / "python/host.py").stdout.splitlines()
    assert lines[:2] == ["hello", "refused: sudo is not allowed"]
    assert "'safeSearch': True" in lines[2]
    assert lines[-2:] == [FOOTER.strip(), "not sent: the message holds a sensitive word"]
    broker.wait_for("conversation_binding_resolved noted")
