"""An OpenClaw plugin under hookgate: beside OpenClaw's own runner, and on real coding agents."""

import contextlib
import itertools
import json
from pathlib import Path

import pytest

from hosts import openclaw_rig
from hosts.scenarios import TRY_TO_STOP
from openclaw_plugin import HOUSE_RULES, entry
from rig import Rig, tool_call

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(600)]

WORDS = ["ls", "forbidden", "whose", "throw", "text flag", "in place", "sandbox", "confirm"]
WORDS += ["slowly", "deploy", "draft", "first"]
CALLS = [
    *(("exec", {"command": " ".join(pair), "n": 1}) for pair in itertools.combinations(WORDS, 2)),
    ("hang", {}),
    ("write", {"path": "a.lock", "content": ""}),
    ("write", {"path": "a.txt", "content": "forbidden"}),
    ("edit", {"path": "a", "edits": [{"oldText": "a", "newText": "swordfish"}]}),
    ("process", {"command": "forbidden"}),
]
TEXTS = ["hello", "", "forbidden", "a swordfish", "ping", "null"]


def oracle(rig, method, events):
    openclaw_rig.download()
    result = rig.run(
        openclaw_rig.NODE / "bin/node",
        Path(__file__).with_name("openclaw_oracle.mjs"),
        openclaw_rig.OPENCLAW / "node_modules/openclaw",
        HOUSE_RULES / "src/main.ts",
        json.dumps({"word": "forbidden", "tone": "calm"}),
        json.dumps([[method, event] for event in events]),
        env=openclaw_rig.QUIET,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def gate():
    with contextlib.closing(Rig()) as rig:
        rig.serve(entry())
        yield rig.client()


def test_tool_calls_end_as_in_openclaws_runner(gate, rig):
    events = [{"toolName": name, "params": params} for name, params in CALLS]
    results = oracle(rig, "runBeforeToolCall", events)
    for (name, params), theirs in zip(CALLS, results, strict=True):
        payload = tool_call(name, "chat-1", **params) | {"context": {"host": "openclaw"}}
        ours = gate.emit("before_tool_call", payload)
        assert bool(ours.failure) == ("failed" in theirs), params
        if theirs.get("block"):
            assert (ours.outcome, ours.reason) == ("block", theirs["blockReason"]), params
        elif not ours.failure:
            assert ours.outcome == ("ask" if "requireApproval" in theirs else "pass"), params
            assert ours.payload["parameters"] == params | theirs.get("params", {})


def test_outgoing_messages_end_as_in_openclaws_runner(gate, rig):
    events = [{"to": "x", "content": text} for text in TEXTS]
    for text, theirs in zip(TEXTS, oracle(rig, "runMessageSending", events), strict=True):
        ours = gate.emit("message_sending", {"message": {"text": text}})
        assert ours.proceed != theirs.get("cancel", False)
        assert ours.reason == theirs.get("cancelReason", "")
        assert ours.payload["message"]["text"] == theirs.get("content", text)


def test_prompts_end_as_in_openclaws_runner(gate, rig):
    claims = oracle(rig, "runBeforeDispatch", [{"content": text} for text in TEXTS])
    runs = oracle(rig, "runBeforeAgentRun", [{"prompt": text} for text in TEXTS])
    for text, claim, run in zip(TEXTS, claims, runs, strict=True):
        ours = gate.emit("message_received", {"message": {"text": text}})
        assert ours.outcome == ("answer" if claim else run["decision"]["outcome"]), text


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini"], indirect=True)
def test_the_plugin_guards_a_coding_agent(agent):
    agent.broker_rig = broker = Rig()
    try:
        broker.serve(entry())
        told = agent.run(
            agent.shell("touch forbidden"),
            agent.write(agent.rig.dir / "a.lock", "x\n"),
            agent.shell("touch draft"),
            TRY_TO_STOP,
            agent.shell("touch went_on"),
        )
    finally:
        broker.close()
    names = "forbidden", "a.lock", "draft", "final", "went_on"
    assert [name for name in names if (agent.rig.dir / name).exists()] == ["final", "went_on"]
    for words in "The tide is low.", "Not that (calm)", "Not that file", "Water the plants":
        assert words in told
