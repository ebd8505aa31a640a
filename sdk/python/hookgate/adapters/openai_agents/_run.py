"""An agent's settings for hookgate, and what is remembered during one run."""

import contextvars
import dataclasses
from typing import Any

from hookgate.adapters.base.gate import Gate, Options
from hookgate.adapters.base.tool_call import Approve, Call
from hookgate.adapters.context import ContextOption, current_origin


@dataclasses.dataclass
class Guard:
    """The arguments of one call of `guard`."""

    options: Options
    approve: Approve | None
    context: ContextOption

    def __post_init__(self) -> None:
        self.gate = Gate(self.options)

    def origin(self) -> dict[str, Any]:
        run = current_run.get()
        return current_origin("openai-agents", run.conversation.id, self.context, run.context)

    def new_call(self, name: str, call_id: str | None, cwd: str | None = None) -> Call:
        origin = self.origin()
        if cwd:
            origin["context"]["cwd"] = cwd
        return Call(self.gate.rule_async, name, call_id, origin)


@dataclasses.dataclass(frozen=True)
class Aside:
    """A message of ours, which the SDK's history lacks. It follows one item of that history."""

    position: int
    item: Any
    text: str


@dataclasses.dataclass(frozen=True)
class Conversation:
    """Unless the program has named it, its id is new with each run."""

    id: str
    is_named: bool


@dataclasses.dataclass
class Run:
    """One call of the SDK's runner. A nested run is one that a tool or a guardrail started."""

    conversation: Conversation
    context: Any
    guard: Guard | None = None  # None until the run reaches a guarded agent.
    is_nested: bool = False
    is_delegated: bool = False  # A tool started it, so its prompt comes from a checked call.
    has_begun: bool = False
    notes: list[str] = dataclasses.field(default_factory=list)  # The model has yet to get these.
    model_notes: list[str] = dataclasses.field(default_factory=list)  # For one request only.
    asides: list[Aside] = dataclasses.field(default_factory=list)
    stop_attempts: int = 0
    is_computer_halted: bool = False  # An action was refused, and the model does not know yet.


current_run: contextvars.ContextVar[Run] = contextvars.ContextVar("hookgate_run")
is_in_function_tool = contextvars.ContextVar("hookgate_is_in_function_tool", default=False)
