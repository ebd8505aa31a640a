"""Deletes expired rows in the background, and notices when a failing store works again."""

import asyncio
import contextlib
import time

from hookgate_broker.state import expiry
from hookgate_broker.store.database import StoreError, Transaction
from hookgate_broker.store.store import Store

_LOOK_SECONDS = 1.0
_SWEEP_SECONDS = 30.0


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
        if not await store.submit(lambda db: expiry.sweep(db, store.clock()), atomic=True):
            return
        await asyncio.sleep(time.monotonic() - began)


def _write_something(db: Transaction) -> None:
    db.change("UPDATE hookgate_schema SET probed = probed + 1")
