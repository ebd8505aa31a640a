"""The types of handlers, and of the options with which they subscribe."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, TypedDict, TypeVar

from hookgate import events
from hookgate._protocol.decision import Decision
from hookgate._protocol.verdicts import Verdict

E = TypeVar("E", bound=events.Event)
Returned = Verdict | list[Verdict] | Mapping[str, Any] | None
Handler = Callable[[E], Returned | Awaitable[Returned]]
Observer = Callable[[E, Decision], Awaitable[None] | None]
TakesHandler = Callable[[Handler[E]], Handler[E]]
TakesObserver = Callable[[Observer[E]], Observer[E]]


class Options(TypedDict, total=False):
    """The keyword arguments of `plugin.on`, `plugin.guard` and `plugin.observe`."""

    priority: int  # Higher runs first; the default is 0.
    timeout: float | None  # Seconds for each call.
    match: str | Iterable[str]  # Globs over the hook's match field, such as the tool's name.
    tool_kinds: str | Iterable[str]  # Kinds of tool, such as "shell".
    labels: bool | None  # Whether it reads `event.labels`. By default, its source code tells.
    shadow: bool  # Whether it is only recorded, and never counts.
