"""Runs checks on one command."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Iterable
from typing import Literal, NamedTuple

from hookgate._protocol.address import Address
from hookgate_broker.conformance.checks import Check
from hookgate_broker.conformance.fake_broker import FakeBroker, Fault


class Result(NamedTuple):
    """How one check went. After a failure, `output` is the plugin's last lines."""

    check: Check
    result: Literal["pass", "fail", "skip"]
    problem: str = ""
    output: tuple[str, ...] = ()


async def run(
    argv: tuple[str, ...], checks: Iterable[Check], timeout: float
) -> AsyncIterator[Result]:
    """A failure ends the process, so that one fault does not fail the checks that follow."""
    before = asyncio.all_tasks()
    # Not $TMPDIR, which can be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="hookgate-", dir="/tmp") as directory:
        broker = FakeBroker(argv, Address(f"unix:{directory}/gate.sock"), timeout)
        can_register = True
        try:
            for check in checks:
                if not can_register:
                    yield Result(check, "skip")
                    continue
                try:
                    await check.run(broker)
                    result = Result(check, "pass")
                except Fault as fault:
                    child = broker.child
                    can_register = check.name != "register"
                    await broker.reset()
                    result = Result(check, "fail", str(fault), tuple(child.output if child else ()))
                yield result
        finally:
            await broker.reset()
            # gRPC prints a traceback if the loop ends before its tasks for the last streams do.
            leftovers = asyncio.all_tasks() - before
            if leftovers:
                await asyncio.wait(leftovers, timeout=timeout)
