"""What a script's exit code and output mean, by Claude Code's rules.

Two rules differ. "allow" is no opinion, since no plugin can grant anything. And what Claude Code
would report as an error, and then ignore, is a failure here.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from hookgate_guards.hook_script.process import Finished, ScriptFailed

_OBJECTS = 2  # The exit code with which a script objects.
_STOPS = ("Stop", "SubagentStop")
_AFTER_TOOL = ("PostToolUse", "PostToolUseFailure")
_SESSION = ("SessionStart", "SessionEnd")
_TEXT_IS_CONTEXT = ("UserPromptSubmit", "SessionStart")
_QUOTED = 2000  # Characters of a failed script's errors to log.


class _Specific(msgspec.Struct, rename="camel"):
    """`hookSpecificOutput`, with the fields of all events."""

    permission_decision: Literal["allow", "deny", "ask", "defer"] | None = None
    permission_decision_reason: str | None = None
    additional_context: str | None = None
    updated_input: dict[str, Any] | None = None
    updated_tool_output: Any = None
    updated_mcp_tool_output: Any = msgspec.field(default=None, name="updatedMCPToolOutput")


class _Output(msgspec.Struct, rename="camel"):
    """The JSON that a script may print."""

    goes_on: bool = msgspec.field(default=True, name="continue")
    stop_reason: str | None = None
    decision: Literal["approve", "allow", "block"] | None = None
    reason: str | None = None
    hook_specific_output: _Specific = msgspec.field(default_factory=_Specific)


@dataclass
class Reply:
    """What a script wants. `replacement` is a tool's new input, or its new result."""

    refusal: str | None = None
    question: str | None = None
    replacement: Any = None
    notes: list[str] = field(default_factory=list)


def read(event: str, finished: Finished) -> Reply:
    if finished.code == _OBJECTS:
        return _objection(event, finished.stderr or _printed_reason(event, finished))
    if finished.code == 0:
        return _meaning(event, _parse(event, finished.stdout))
    if finished.stdout.startswith("{"):
        reply = _meaning(event, _parse(event, finished.stdout))
        if reply.refusal is not None:
            return reply
    how = f"exit code {finished.code}" if finished.code > 0 else f"signal {-finished.code}"
    raise ScriptFailed(f"the script ended with {how}: {finished.stderr[-_QUOTED:]}")


def _parse(event: str, stdout: str) -> _Output:
    # A verdict that follows other text cannot be read, and must not pass for no verdict.
    has_verdict = '"permissionDecision"' in stdout or '"decision"' in stdout
    if stdout.startswith("{") or (has_verdict and event == "PreToolUse"):
        try:
            return msgspec.json.decode(stdout, type=_Output)
        except msgspec.DecodeError as error:
            raise ScriptFailed(f"the script's output is not a valid reply: {error}") from None
    context = stdout if event in _TEXT_IS_CONTEXT else None
    return _Output(hook_specific_output=_Specific(additional_context=context))


def _printed_reason(event: str, finished: Finished) -> str:
    """Some scripts exit with 2 and give their reason on standard output."""
    try:
        output = _parse(event, finished.stdout)
    except ScriptFailed:
        return finished.stdout
    specific = output.hook_specific_output
    return specific.permission_decision_reason or output.reason or finished.stdout


def _objection(event: str, reason: str) -> Reply:
    if event in _SESSION:
        return Reply()
    if event in _AFTER_TOOL:  # The tool has run. The model gets its result, and these words too.
        return Reply(notes=[reason] if reason else [])
    return Reply(refusal=reason)


def _meaning(event: str, output: _Output) -> Reply:
    specific = output.hook_specific_output
    if not output.goes_on:
        # The script wants the agent to stop, which is what it is about to do on a stop event.
        stops_anyway = event in _STOPS or event in _SESSION
        return Reply() if stops_anyway else Reply(refusal=output.stop_reason or "")
    reply = _objection(event, output.reason or "") if output.decision == "block" else Reply()
    if event == "PreToolUse":
        reason = specific.permission_decision_reason or output.reason or ""
        if specific.permission_decision == "deny":
            reply.refusal = reason
        if specific.permission_decision in ("ask", "defer"):
            reply.question = reason
        reply.replacement = specific.updated_input
    if event == "PostToolUse":
        reply.replacement = specific.updated_tool_output
        if reply.replacement is None:
            reply.replacement = specific.updated_mcp_tool_output
    if specific.additional_context:
        if event in _STOPS and reply.refusal is None:
            reply.refusal = specific.additional_context  # The model goes on, to act on it.
        else:
            reply.notes.append(specific.additional_context)
    return reply
