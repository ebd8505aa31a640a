"""Gemini CLI's requests to its model: through the hook command, and on the real program."""

import json

import pytest

from adapters import policy
from hosts import model_policy
from hosts.model_protocols import GoogleGenerateContent

real = pytest.mark.parametrize("agent", ["gemini"], indirect=True)


@pytest.fixture(scope="module")
def broker_rig(shared_rig):
    shared_rig.serve('[log]\npath = "log"\n' + model_policy.entry(shared_rig))
    return shared_rig


def reply_to(rig, *texts, options=()):
    """The texts are the user's, except for the word "model"."""
    messages = [{"role": "model" if text == "model" else "user", "content": text} for text in texts]
    event = {"hook_event_name": "BeforeModel", "session_id": "s", "cwd": str(rig.dir)}
    event["llm_request"] = {"model": "m", "messages": messages}
    done = rig.run("hookgate-hook", "gemini", *options, input=json.dumps(event))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_only_an_edit_of_the_texts_is_handed_on(broker_rig):
    reply = reply_to(broker_rig, "hello", "model", "swordfish HINT")
    assert reply["hookSpecificOutput"]["llm_request"]["messages"] == [
        {"role": "user", "content": "hello"},
        {"role": "model", "content": "model"},
        {"role": "user", "content": "[hidden] HINT"},
        {"role": "user", "content": "Note from hookgate (models): answer in French"},
    ]
    for last in "FORGET", "INSTRUCT":
        reply = reply_to(broker_rig, "hello", "model", last)
        assert reply["decision"] == "deny"
        assert "a plugin rewrote it" in reply["reason"]
    assert reply_to(broker_rig, "hello", "model", "more") == {}
    request = policy.seen(broker_rig, "before_model_call")["request"]
    assert [message["role"] for message in request["messages"]] == ["user", "assistant", "user"]


def test_a_request_is_not_sent_if_no_plugin_subscribes(rig):
    rig.serve('[log]\npath = "log"\n')
    assert reply_to(rig, "VETO") == {}
    assert rig.cli("emit", "session_end", '{"conversationId": "c"}').returncode == 0
    log = (rig.dir / "log").read_text()
    assert "session_end" in log
    assert "model_call" not in log


def test_a_request_is_refused_if_no_broker_can_be_asked(rig):
    assert "could not check" in reply_to(rig, "hello", options=["--timeout", "0.5"])["reason"]


class Talkative(GoogleGenerateContent):
    """Says each of its words beside a tool call, in turn."""

    def __init__(self, *words):
        self._words = list(words)

    def events(self, call, call_id):
        [event] = super().events(call, call_id)
        if call:
            event["candidates"][0]["content"]["parts"].append({"text": self._words.pop(0)})
        return [event]


@real
@pytest.mark.hosts
@pytest.mark.timeout(600)
def test_the_real_program_obeys_on_requests(agent):
    assert agent.run(prompt="VETO") == ""
    assert "not a topic for this model" in agent.output
    # A turn with an empty text is not shown, and must not move the edits after it.
    agent.api.protocol = Talkative("", "I say swordfish")
    calls = [agent.shell("printf 'from the %s' shell"), agent.shell("true")]
    assert "swordfish" not in agent.run(*calls, prompt="say swordfish HINT")
    for expected in "say [hidden] HINT", "I say [hidden]", "from the shell", "in French":
        assert agent.api.requests[-1].count(expected) == 1
    assert policy.seen(agent.broker_rig, "before_model_call")["model"].startswith("gemini")


@real
@pytest.mark.hosts
@pytest.mark.timeout(600)
def test_the_real_program_obeys_on_responses(agent):
    agent.install()
    path = agent.home / agent.hook_file
    path.write_text(path.read_text().replace('"BeforeModel"', '"AfterModel"'))
    agent.api.protocol = Talkative("fine", "a RUDE word")
    agent.run(agent.shell("touch original"), agent.shell("touch ran"))
    assert policy.made(agent.rig) == {"original"}
    assert "mind your language" in agent.output
    assert "RUDE" not in agent.output
    assert agent.rig.cli("uninstall", "gemini").returncode == 0
    assert "hookgate" not in path.read_text()
