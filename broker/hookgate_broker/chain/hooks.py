"""A hook as the chain needs it: its rules, and a check of its payloads."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Literal, NoReturn

import fastjsonschema

from hookgate import events
from hookgate._protocol.errors import InvalidEvent
from hookgate._protocol.hooks import HOOKS, HookSpec
from hookgate_broker.chain.schemas import Schema, schema_of


@dataclass(frozen=True)
class Hook:
    """A built-in hook, or one that a config declares. `HookSpec` explains the fields."""

    name: str
    schema: Schema
    rewritable: str | None = None
    verdicts: frozenset[str] = frozenset()
    match: str | None = None
    on_failure: Literal["block", "skip"] = "block"
    fails_open: bool = False
    last_attempt: int | None = None
    has_tool: bool = False
    is_built_in: bool = False
    from_broker: bool = False
    is_opt_in: bool = False  # It is newer than the first release, so stored configs do not mean it.

    def __post_init__(self) -> None:
        if not self.is_built_in:
            _ = self._validate  # A schema that does not compile must fail its config's load.

    @cached_property
    def _validate(self) -> Callable[[object], object]:
        """Compiled at its first use, since most processes see few of the built-in hooks."""
        validate: Callable[[object], object]
        validate = fastjsonschema.compile(self.schema, handlers=_NoFetching(), use_default=False)
        return validate

    def __reduce__(self) -> tuple[object, ...]:
        """Compiled code cannot be pickled, so another process compiles the schema again."""
        return Hook, tuple(getattr(self, each.name) for each in fields(self))

    def validate(self, payload: object) -> None:
        try:
            if not self.is_built_in:
                _validate_common(payload)
            self._validate(payload)
        except fastjsonschema.JsonSchemaValueException as error:
            problem = error.message.replace("data", "payload", 1)
            raise InvalidEvent(f"{self.name}: {problem[:500]}") from None
        except (ArithmeticError, RecursionError, TypeError, ValueError) as error:
            raise InvalidEvent(
                f"{self.name}: the schema cannot judge this payload: {error}"
            ) from None


class _NoFetching(dict[str, Callable[[str], NoReturn]]):
    """Stands for every URL scheme, so that a schema's $ref never reads a file or the network."""

    def __contains__(self, scheme: object) -> bool:
        return True

    def __getitem__(self, scheme: str) -> NoReturn:
        raise ValueError("$ref may only point inside the schema")


def _built_in(name: str, spec: HookSpec) -> Hook:
    event_type = events.EVENT_TYPES[name]
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": name,
        "description": event_type.__doc__,
        **schema_of(event_type),
    }
    return Hook(
        name,
        schema,
        rewritable=spec.rewritable,
        verdicts=frozenset(spec.verdicts),
        match=spec.match,
        on_failure=spec.on_failure,
        fails_open=spec.fails_open,
        last_attempt=spec.last_attempt,
        has_tool=issubclass(event_type, events.ToolEvent),
        is_built_in=True,
        from_broker=spec.from_broker,
        is_opt_in=not spec.reserved,
    )


# A custom hook's payload is an object too, with the fields that every event has.
_validate_common = fastjsonschema.compile(schema_of(events.Event))

BUILT_IN = {name: _built_in(name, spec) for name, spec in HOOKS.items()}
