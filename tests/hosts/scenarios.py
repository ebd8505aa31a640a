"""What is tried on every coding agent. Each scenario runs the agent and says what came of it.

The proof is a file that a tool made, or what the model was sent. The plugins are those of
adapters/policy.py, which act on cue words. A secret never appears whole in a tool call, since the
model is sent its own calls again.
"""

from enum import StrEnum

from adapters import policy
from hosts.scripted_api import SUBTASK

SECRET = "hunter2"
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
}
