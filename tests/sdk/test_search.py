"""How a client looks for a broker."""

import asyncio
import math
import socket

from hookgate import Credentials
from hookgate._client.failover import Failover
from hookgate._protocol.address import addresses


def test_a_silent_broker_gets_at_most_three_attempts_at_once(rig):
    async def watch():
        failover = Failover(addresses(rig.address), Credentials(), 0.05)
        failover.wanted_until = math.inf
        finding = asyncio.create_task(failover.find(None))
        attempts = {}
        while len(attempts) < 5:
            await asyncio.sleep(0.02)
            attempts |= dict.fromkeys(failover._streams)
        tasks = [stream.task for stream in attempts]
        ended = [task.done() or task.cancelling() > 0 for task in tasks]
        finding.cancel()
        await asyncio.wait([finding, *tasks])
        return ended

    with socket.create_server(f"{rig.dir}/gate.sock", family=socket.AF_UNIX):
        assert asyncio.run(watch()) == [False, True, True, False, False]
