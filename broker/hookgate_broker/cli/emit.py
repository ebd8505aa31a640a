"""hookgate emit"""

import asyncio
import codecs
import os
import sys

import click

from hookgate import AsyncClient, Decision, _json
from hookgate_broker.cli.options import BadInput, address_option, echo_json, json_option
from hookgate_broker.cli.waterfall import waterfall
from hookgate_broker.text import json_text

_HINTS = {
    "error": "The broker's log has the details.",
    "broker_unavailable": "Is `hookgate serve` running?",
}


@click.command()
@click.argument("hook")
@click.argument("payload")
@address_option
@click.option("--timeout", type=float, metavar="SECONDS", help="Default: the broker's limit.")
@json_option
def emit(
    hook: str, payload: str, address: str | None, timeout: float | None, as_json: bool
) -> None:
    """Emit one event, and show who decided what.

    PAYLOAD is a JSON object, or - to read one from standard input. The exit code is 0 for a
    pass, 1 for any other outcome, and 2 for bad input.
    """
    data = sys.stdin.buffer.read() if payload == "-" else os.fsencode(payload)

    async def decide() -> Decision:
        async with AsyncClient(address, timeout=timeout) as gate:
            return await gate.emit(hook, data.removeprefix(codecs.BOM_UTF8).strip())

    try:
        decision = asyncio.run(decide())
        if as_json:
            echo_json(decision.to_dict())
        else:
            show(hook, decision)
    except ValueError as error:
        raise BadInput(error) from None
    sys.exit(0 if decision.proceed else 1)


def show(hook: str, decision: Decision) -> None:
    click.echo(waterfall(hook, decision))
    if decision.failure in _HINTS:
        click.secho(f"  {_HINTS[decision.failure]}", dim=True)
    elif decision.outcome == "answer":
        click.echo(f"  answer: {json_text(_json.encode(decision.answer).decode())}")
    elif decision.rewritten and decision.outcome != "block":
        click.echo(f"  payload: {json_text(decision.payload_bytes.decode())}")
