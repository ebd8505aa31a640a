"""Deletes expired rows in the background, and notices when a failing store works again."""

import asyncio
import contextlib
import time

from hookgate_broker.state import counters
from hookgate_broker.store.database import StoreError, Transaction
from hookgate_broker.store.store import Store

_LOOK_SECONDS = 1.0
_SWEEP_SECONDS = 30.0
_BATCH = 100  # Rows of a table in one transaction. Events get their turn between two.
_SMALL_TOTAL = 50  # A larger counter is pruned first, so that no transaction takes long.


async def keep_tidy(store: Store) -> None:
    """Runs until it is cancelled. It leaves a store alone until something else has used it."""
    next_sweep = 0.0
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        with contextlib.suppress(StoreError):  # The store has logged it.
            if store.health == "failing":
                await store.submit(_write_something, atomic=True, is_probe=True)
            elif store.health == "ok" and time.monotonic() >= next_sweep:
                next_sweep = time.monotonic() + _SWEEP_SECONDS
                await sweep(store)


async def sweep(store: Store) -> None:
    """Deletes all that has expired. It takes at most half of the store's time."""
    while True:
        began = time.monotonic()
        if not await store.submit(lambda db: _sweep_once(db, store.clock() + db.skew), atomic=True):
            return
        await asyncio.sleep(time.monotonic() - began)


def _sweep_once(db: Transaction, now: float) -> bool:
    """Returns whether there may be more."""
    labels = _delete_expired(db, "hookgate_labels", now)
    values = _delete_expired(db, "hookgate_values", now)
    grants = _delete_expired(db, "hookgate_grants", now)
    # Approvals delete their own payloads. These are left if the config has lost its approvers.
    payloads = _delete_expired(db, "hookgate_approval_payloads", now)
    small = _delete_expired(db, "hookgate_counters", now, f"total <= {_SMALL_TOTAL}")
    if small:
        marks = ", ".join("?" * len(small))
        db.change(f"DELETE FROM hookgate_hits WHERE counter IN ({marks})", *small)
    query = "SELECT id FROM hookgate_counters WHERE expires <= ? AND total > ? LIMIT 5"
    large = db.rows(query, now, _SMALL_TOTAL) if len(small) < _BATCH else []
    pruned = sum(counters.prune(db, counter, now) for (counter,) in large)
    return pruned > 0 or _BATCH in map(len, (labels, values, grants, payloads, small))


def _delete_expired(db: Transaction, table: str, now: float, test: str = "TRUE") -> list[bytes]:
    # The time is tested twice, since another broker may renew a row after it has been selected.
    rows = db.rows(
        f"DELETE FROM {table} WHERE expires <= ? AND id IN ("
        f" SELECT id FROM {table} WHERE expires <= ? AND {test} LIMIT ?) RETURNING id",
        now,
        now,
        _BATCH,
    )
    return [row[0] for row in rows]


def _write_something(db: Transaction) -> None:
    db.change("UPDATE hookgate_schema SET probed = probed + 1")
