"""How a client looks for a broker."""

import asyncio
import math
import socket

from hookgate import Credentials
from hookgate._client.failover import Search
from hookgate._protocol.address import addresses


def test_a_silent_broker_gets_at_most_three_attempts_at_once(rig):
    async def watch():
        search = Search(addresses(rig.address), Credentials(), 0.05)
        search.wanted_until = math.inf
        finding = asyncio.create_task(search.find(None))
        attempts = {}
        while len(attempts) < 5:
            await asyncio.sleep(0.02)
            attempts |= dict.fromkeys(search._links)
        tasks = [link.task for link in attempts]
        ended = [task.done() or task.cancelling() > 0 for task in tasks]
        finding.cancel()
        await asyncio.wait([finding, *tasks])
        return ended

    with socket.create_server(f"{rig.dir}/gate.sock", family=socket.AF_UNIX):
        assert asyncio.run(watch()) == [False, True, True, False, False]
