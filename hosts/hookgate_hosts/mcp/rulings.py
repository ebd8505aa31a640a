"""Emits the proxy's events. Numbers keep their spelling in both directions."""

from hookgate import AsyncClient, Decision
from hookgate._protocol import fast_json
from hookgate.adapters.base.ruling import Ruling
from hookgate_hosts.mcp.messages import Json


class Withheld(Exception):
    """A message may not pass. The text tells the model why."""


def unchecked(why: object) -> Withheld:
    return Withheld(Ruling.unchecked(why).refusal)


async def emit(gate: AsyncClient, hook: str, payload: Json, wait: float | None = None) -> Decision:
    """Raises Withheld for a payload that is too large or too deep."""
    try:
        return await gate.emit(hook, fast_json.encode(payload), wait=wait)
    except (ValueError, RecursionError) as error:
        raise unchecked(error) from None


def ruling_of(hook: str, decision: Decision) -> Ruling:
    """A plain pass has no `value`, which saves parsing a large payload again."""
    if decision.proceed and not decision.rewritten and not decision.notes:
        return Ruling()
    return Ruling.of(hook, decision._to_spelled_dict())
