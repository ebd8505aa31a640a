"""Emits the proxy's events. Numbers keep their spelling in both directions."""

from typing import Any

from hookgate import AsyncClient, Decision
from hookgate._protocol import fast_json
from hookgate.adapters.base.gate import is_plain_pass
from hookgate.adapters.base.ruling import Ruling, cannot_check
from hookgate_hosts.mcp.messages import Json


class Withheld(Exception):
    """A message may not pass. The text tells the model why."""


def unchecked(why: object) -> Withheld:
    return Withheld(cannot_check(why))


async def emit(gate: AsyncClient, hook: str, payload: Json, **options: Any) -> Decision:
    """Raises Withheld for a payload that is too large or too deep."""
    try:
        return await gate.emit(hook, fast_json.encode(payload), **options)
    except (ValueError, RecursionError) as error:
        raise unchecked(error) from None


def ruling_of(hook: str, decision: Decision) -> Ruling:
    return Ruling() if is_plain_pass(decision) else Ruling.of(hook, decision._to_spelled_dict())


async def rule(gate: AsyncClient, hook: str, payload: Json, timeout: float | None = None) -> Ruling:
    """For an event that no plugin can ask about."""
    try:
        return ruling_of(hook, await emit(gate, hook, payload, timeout=timeout))
    except Withheld as withheld:
        return Ruling(str(withheld))
