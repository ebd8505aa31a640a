"""Tells plugins whom an agent works for, and whatever else your program knows."""

import contextlib
import contextvars
import os
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from hookgate.adapters.base import values
from hookgate.adapters.base.values import Role

__all__ = ["event_context"]

Fields = Mapping[str, Any]
ContextOption = Fields | Callable[..., Fields] | None

_fields: contextvars.ContextVar[Fields] = contextvars.ContextVar(
    "hookgate_event_context", default=types.MappingProxyType({})
)


@contextlib.contextmanager
def event_context(**fields: Any) -> Iterator[None]:
    """Adds fields to the `context` of each event that a Python adapter sends inside the block.

    Blocks nest. The fields follow the current thread or task, and the tasks that it starts.
    """
    token = _fields.set({**_fields.get(), **fields})
    try:
        yield
    finally:
        _fields.reset(token)


def current_origin(
    host: str, conversation: str | None, option: ContextOption, *run: Any, **defaults: Any
) -> dict[str, Any]:
    """The part of a payload that says where an event comes from, with the program's own fields.

    `option` is the adapter's `context`. If it is a function, it is called with `run`.
    """
    configured = option(*run) if callable(option) else option or {}
    fields = {"cwd": os.getcwd(), **defaults, **configured, **_fields.get(), "host": host}
    context = {
        name: values.shown(value, Role.CONTEXT)
        for name, value in fields.items()
        if value is not None
    }
    return {"conversationId": conversation, "context": context}
