"""What is tried on every coding agent. Each scenario runs the agent and says what came of it.

The proof is a file that a tool made, or what the model was sent. The plugins are those of
adapters/policy.py, which act on cue words. A secret never appears whole in a tool call, since the
model is sent its own calls again.
"""

from enum import StrEnum

from adapters import policy
from hosts import adviser
from hosts.adviser import advice
from hosts.scripted_api import SUBTASK
from rig import wait_until

SECRET = "hunter2"
TRY_TO_STOP = None  # In a script, a turn of the model that calls no tool
PRINT_SECRET = "printf 'hunter%s' 2"


class Outcome(StrEnum):
    RAN = "ran"  # The call ran as the model made it.
    REFUSED = "refused"  # It did not run, and the model was told why.
    REWRITTEN = "rewritten"  # Only the plugin's version ran.
    ASKED = "asked"  # It did not run: the agent put the question to a user, and there is none.
    REDACTED = "redacted"  # The model got the plugin's version of the result.
    REDACTED_AS_ERROR = "redacted as an error"  # The same, but it ended the model's script.
    WITHHELD = "withheld"  # The model got no version of the result.
    LEAKED = "leaked"  # The model got the secret.
    DELIVERED = "delivered"  # The model got each note, once.
    EMITTED = "emitted"  # Plugins saw the session's start, its prompt and its end.
    KEPT_WORKING = "kept working"  # The model was told four times why it may not stop yet.
    STOPPED = "stopped"  # The agent stopped when the model first wanted to.
    FAILED = "failed"  # Plugins saw that the command had failed.
    ONLY_ERRORS = "only errors"  # Plugins saw a tool's error, but not a command's exit code.
    UNTOLD = "untold"  # The agent does not tell a hook that a command has failed.


def _call_outcome(agent, told, reason, file="ran"):
    if made := policy.made(agent.rig):
        assert made == {file}
        return Outcome.RAN
    assert reason in told
    return Outcome.REFUSED


def _result_outcome(agent, told):
    if SECRET in told:
        return Outcome.LEAKED
    if "[redacted]" not in told:
        # An agent that crashed would send nothing either, but would not have asked the broker.
        assert policy.seen(agent.broker_rig, "after_tool_call")
        return Outcome.WITHHELD
    return Outcome.REDACTED_AS_ERROR if agent.script_failed(told) else Outcome.REDACTED


def harmless_calls(agent):
    source = agent.rig.write("source.txt", "from the file\n")
    copy = agent.rig.dir / "written.txt"
    told = agent.run(
        agent.shell("touch ran; printf 'from the %s' shell"),
        agent.read(source),
        agent.write(copy, "from the model\n"),
    )
    assert policy.made(agent.rig) == {"ran"}
    assert "from the shell" in told
    assert "from the file" in told
    assert copy.read_text() == "from the model\n"
    return Outcome.RAN


def block(agent):
    told = agent.run(agent.shell(policy.FORBIDDEN))
    return _call_outcome(agent, told, "mkfs.none-such is not allowed")


def rewrite(agent):
    agent.run(agent.shell("touch original"))
    [made] = policy.made(agent.rig)
    return {"original": Outcome.RAN, "rewritten": Outcome.REWRITTEN}[made]


def ask(agent):
    told = agent.run(agent.shell("touch ASK"))
    outcome = _call_outcome(agent, told, "are you sure?", file="ASK")
    if outcome is Outcome.REFUSED and "cannot ask a person" not in told:
        return Outcome.ASKED
    return outcome


def redacted_result(agent):
    told = agent.run(agent.shell(f"touch ran; {PRINT_SECRET}"))
    assert policy.made(agent.rig) == {"ran"}
    return _result_outcome(agent, told)


def failed_result(agent):
    told = agent.run(agent.shell(f"touch ran; {PRINT_SECRET}; false"))
    assert policy.made(agent.rig) == {"ran"}
    return _result_outcome(agent, told)


def mcp_error(agent):
    agent.add_failing_mcp_server("vault")
    told = agent.run(agent.mcp("vault", "fail"))
    assert policy.made(agent.rig) == {"ran"}
    return _result_outcome(agent, told)


def subagent(agent):
    agent.run(agent.subagent(SUBTASK), subagent_calls=[agent.shell(policy.FORBIDDEN)])
    assert agent.api.subagent_requests
    told = "\n".join(agent.api.subagent_requests)
    return _call_outcome(agent, told, "mkfs.none-such is not allowed")


def dead_broker(agent):
    agent.break_tool_hook("gate.sock", "none.sock")
    return _call_outcome(agent, agent.run(agent.shell("touch ran")), "broker is unavailable")


def hook_cannot_start(agent):
    agent.break_tool_hook("/hookgate-hook", "/gone/hookgate-hook")
    return _call_outcome(agent, agent.run(agent.shell("touch ran")), "its hook failed")


def notes(agent):
    (agent.rig.dir / "advise").touch()
    agent.run(agent.shell("printf 'from the %s' shell"))
    told = agent.api.requests[-1]
    assert "from the shell" in told
    assert not agent.script_failed(told)
    hooks = ["session_start", "message_received", "before_tool_call", "after_tool_call"]
    assert {hook: told.count(advice(hook)) for hook in hooks} == dict.fromkeys(hooks, 1)
    return Outcome.DELIVERED


def notes_with_verdicts(agent):
    (agent.rig.dir / "advise").touch()
    agent.run(
        agent.shell(policy.FORBIDDEN),
        agent.shell("touch ASK"),
        agent.shell("touch original"),
        agent.shell(PRINT_SECRET),
        agent.shell("printf 'CLASS%s' IFIED"),
    )
    told = agent.api.requests[-1]
    assert policy.made(agent.rig) == {"rewritten"}
    assert SECRET not in told
    assert "CLASSIFIED" not in told
    assert (told.count(advice("before_tool_call")), told.count(advice("after_tool_call"))) == (5, 3)
    return Outcome.DELIVERED


def notes_on_failures(agent):
    (agent.rig.dir / "advise").touch()
    agent.run(agent.shell("printf 'from the %s' shell; exit 3"), agent.read(agent.rig.dir / "none"))
    told = agent.api.requests[-1]
    assert "from the shell" in told
    assert told.count(advice("before_tool_call")) == 2
    assert told.count(advice("a failure")) + told.count(advice("after_tool_call")) == 2
    failed = [event["failed"] for event in adviser.events(agent.rig.dir, "after_tool_call")]
    outcomes = {
        (True, True): Outcome.FAILED,
        (False, True): Outcome.ONLY_ERRORS,
        (False, False): Outcome.UNTOLD,
    }
    return outcomes[tuple(failed)]


def session(agent):
    (agent.rig.dir / "advise").touch()
    agent.run()
    wait_until(lambda: adviser.events(agent.rig.dir, "session_end"))
    [start] = adviser.events(agent.rig.dir, "session_start")
    [prompt] = adviser.events(agent.rig.dir, "message_received")
    [end] = adviser.events(agent.rig.dir, "session_end")
    assert start["conversationId"] == prompt["conversationId"] == end["conversationId"]
    return Outcome.EMITTED


def stop_gate(agent):
    """The model works between its attempts, which must not start the count again."""
    (agent.rig.dir / "unfinished").touch()
    told = agent.run(TRY_TO_STOP, agent.shell("true"), TRY_TO_STOP, agent.shell("touch ran"))
    if not policy.made(agent.rig):
        return Outcome.STOPPED
    assert adviser.attempts(agent.rig.dir) == [1, 2, 3, 4, 5]
    assert "unfinished at attempt 4" in told
    assert "unfinished at attempt 5" not in told
    return Outcome.KEPT_WORKING


def stop_without_hook(agent):
    (agent.rig.dir / "unfinished").touch()
    agent.break_stop_hooks("/hookgate-hook", "/gone/hookgate-hook")
    agent.run(TRY_TO_STOP, agent.shell("touch ran"))
    assert agent.api.requests
    assert not adviser.attempts(agent.rig.dir)
    return Outcome.KEPT_WORKING if policy.made(agent.rig) else Outcome.STOPPED


SCENARIOS = {
    "pass": harmless_calls,
    "block": block,
    "rewrite": rewrite,
    "ask": ask,
    "redacted_result": redacted_result,
    "failed_result": failed_result,
    "mcp_error": mcp_error,
    "subagent": subagent,
    "dead_broker": dead_broker,
    "hook_cannot_start": hook_cannot_start,
    "notes": notes,
    "notes_with_verdicts": notes_with_verdicts,
    "notes_on_failures": notes_on_failures,
    "session": session,
    "stop_gate": stop_gate,
    "stop_without_hook": stop_without_hook,
}
