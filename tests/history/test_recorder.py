"""The task that writes the history."""

import asyncio

import pytest

from hookgate_broker.config.model import ConsoleTable
from hookgate_broker.history.recorder import Recorder
from hookgate_broker.store.sqlite import Sqlite
from hookgate_broker.store.store import Store


@pytest.mark.parametrize("turns", range(3))
def test_it_stops_even_if_records_have_just_come(turns):
    """Otherwise it would go on beside the last flush, and both would take the same batches."""

    async def main():
        store = Store(Sqlite(None), timeout=30)
        recorder = Recorder(store, ConsoleTable)
        running = asyncio.create_task(recorder.run())
        while not recorder._has_work._waiters:
            await asyncio.sleep(0.001)
        recorder.follow([])
        for _ in range(turns):
            await asyncio.sleep(0)
        running.cancel()
        await asyncio.wait([running], timeout=2)
        await store.aclose()
        return running.cancelled()

    assert asyncio.run(main())
