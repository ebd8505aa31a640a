"""hookgate emit"""

import asyncio
import os
import sys

import click

from hookgate import AsyncClient, Decision
from hookgate_broker.cli.options import BadInput, address_option, echo_json, json_option
from hookgate_broker.cli.render.waterfall import show


@click.command()
@click.argument("hook")
@click.argument("payload")
@address_option
@click.option("--timeout", type=float, metavar="SECONDS", help="Default: the broker's limit.")
@click.option(
    "--wait", type=float, metavar="SECONDS", help="Put an ask to the approvers, and wait this long."
)
@json_option
def emit(
    hook: str,
    payload: str,
    address: str | None,
    timeout: float | None,
    wait: float | None,
    as_json: bool,
) -> None:
    """Emit one event, and show who decided what.

    PAYLOAD is a JSON object, or - to read one from standard input. The exit code is 0 for a
    pass, 1 for any other outcome, and 2 for bad input.
    """
    data = sys.stdin.buffer.read() if payload == "-" else os.fsencode(payload)
    try:
        data = data.decode("utf-8-sig").encode()
    except UnicodeDecodeError:
        raise BadInput("the payload is not UTF-8 text: save it as UTF-8") from None

    async def decide() -> Decision:
        async with AsyncClient(address, timeout=timeout) as gate:
            return await gate.emit(hook, data.strip(), wait=wait)

    try:
        decision = asyncio.run(decide())
        if as_json:
            echo_json(decision._to_spelled_dict())
        else:
            show(hook, decision)
    except ValueError as error:
        raise BadInput(error) from None
    sys.exit(0 if decision.proceed else 1)
