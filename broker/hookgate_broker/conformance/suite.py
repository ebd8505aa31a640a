"""Runs checks on one command."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Iterable
from typing import Literal, NamedTuple

from hookgate._protocol.address import Address
from hookgate_broker.conformance import checks, features
from hookgate_broker.conformance.checklist import Check, NotDeclared
from hookgate_broker.conformance.fake_broker import FakeBroker, Fault

CHECKS = checks.CHECKLIST.checks | features.CHECKLIST.checks


class Result(NamedTuple):
    """How one check went. After a failure, `output` is the plugin's last lines."""

    check: Check
    result: Literal["pass", "fail", "skip"]
    problem: str = ""
    output: tuple[str, ...] = ()


async def run(
    argv: tuple[str, ...], chosen: Iterable[Check], timeout: float
) -> AsyncIterator[Result]:
    """A failure ends the process, so that one fault does not fail the checks that follow."""
    # Not $TMPDIR, which can be too long for a socket's path.
    with tempfile.TemporaryDirectory(prefix="hookgate-", dir="/tmp") as directory:
        broker = FakeBroker(argv, Address(f"unix:{directory}/gate.sock"), timeout)
        can_register = True
        try:
            for check in chosen:
                if not can_register:
                    yield Result(check, "skip")
                    continue
                try:
                    await check.run(broker)
                    result = Result(check, "pass")
                except NotDeclared:
                    result = Result(check, "skip")
                except Fault as fault:
                    child = broker.child
                    can_register = check.name != "register"
                    await broker.reset()
                    result = Result(check, "fail", str(fault), tuple(child.output if child else ()))
                yield result
        finally:
            await broker.reset()


async def await_other_tasks(timeout: float) -> None:
    """gRPC prints a traceback if the loop ends before its tasks for the last streams do."""
    others = asyncio.all_tasks() - {asyncio.current_task()}
    if others:
        await asyncio.wait(others, timeout=timeout)
