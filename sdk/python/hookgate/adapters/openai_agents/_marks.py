"""Tells the checked copies of tools and handoffs from those that still need one."""

import dataclasses
from typing import Any, TypeVar

from agents.mcp.util import _MCPPolicyInvoker

from hookgate.adapters.openai_agents._computer import CheckedComputer
from hookgate.adapters.openai_agents._run import Guard

T = TypeVar("T")

# Each kind of tool, and a handoff, keeps the code that it runs in one of these.
_CODE_FIELDS = ("on_invoke_tool", "on_invoke_handoff", "executor", "editor", "computer")


@dataclasses.dataclass(frozen=True)
class _Mark:
    """Whose checks a copy has. It is void once the program replaces the `code` that holds them."""

    guard: Guard
    code: object


def mark_guarded(item: T, guard: Guard) -> T:
    vars(item)["_hookgate"] = _Mark(guard, _code(item))
    return item


def is_marked(item: Any, guard: Guard) -> bool:
    """Raises ValueError if the item would be checked for another broker, approver or context."""
    mark = getattr(item, "_hookgate", None)
    if mark is None:
        return False
    if mark.guard != guard:
        name = getattr(item, "tool_name", None) or item.name
        raise ValueError(f"the tool {name!r} is already guarded, with other options")
    code = _code(item)
    # The SDK itself puts these in place: our provider's computer, and a wrapper around our code.
    return code is mark.code or isinstance(code, CheckedComputer | _MCPPolicyInvoker)


def _code(item: object) -> object:
    return next(getattr(item, name) for name in _CODE_FIELDS if hasattr(item, name))
