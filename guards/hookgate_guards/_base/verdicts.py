"""One verdict for a call that may break several rules."""

from collections.abc import Iterable
from dataclasses import replace

from hookgate import Verdict


def strictest(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    """The first block, or else the first ask of every rule. It reads no further than a block.

    A person may grant a rule for a whole conversation. If a guard stopped at its first ask, that
    grant would let through whatever else the call does.
    """
    asks: dict[tuple[str, str], Verdict] = {}
    for verdict in verdicts:
        if verdict is None:
            continue
        if verdict.kind != "ask":
            return verdict
        for one in (replace(verdict, more_asks=()), *verdict.more_asks):
            key = (one.rule, "" if one.rule else one.reason)
            asks.setdefault(key, one)
    if not asks:
        return None
    first, *others = asks.values()
    return replace(first, more_asks=tuple(others))
