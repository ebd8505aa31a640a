"""hookgate report"""

import asyncio
import math
from datetime import datetime

import click
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hookgate.v1 import history_pb2, history_pb2_grpc
from hookgate_broker.cli.admin_client import call_any_broker
from hookgate_broker.cli.options import address_option, echo_json, json_option, say
from hookgate_broker.message_json import to_json
from hookgate_broker.safe_text import printable

_BARS = " ▁▂▃▄▅▆▇█"
_MAX_BARS = 14


@click.command()
@click.option(
    "--since", default="7d", show_default=True, help="An age such as 24h, or a date or time."
)
@click.option("--exceptions", is_flag=True, help="Also show how to make an exception to each rule.")
@address_option
@json_option
def report(since: str, exceptions: bool, address: str | None, as_json: bool) -> None:
    """Show which rules stopped agents, and how often people approved."""
    response = asyncio.run(_fetch(address, since.encode(errors="replace").decode()))
    if as_json:
        echo_json(to_json(response))
        return
    start = datetime.fromtimestamp(response.since).astimezone()
    stopped = f"{response.stopped:,} of {response.decisions:,} events were stopped"
    say(f"Since {start:%Y-%m-%d %H:%M %Z}, {stopped}.")
    if response.rules:
        click.echo()
        Console().print(_table(response))
    with_exception = [rule for rule in response.rules if rule.exception]
    if exceptions:
        for rule in with_exception:
            _show_exception(rule)
    elif with_exception:
        click.echo("\nTo see how to make an exception to a rule, add --exceptions.")
    if response.history.dropped:
        say(f"warning: {response.history.dropped:,} records never reached the history")
    if response.history.error:
        say(f"warning: the latest decisions are missing: {response.history.error}")


async def _fetch(address: str | None, since: str) -> history_pb2.ReportResponse:
    request = history_pb2.ReportRequest(since=since)
    response: history_pb2.ReportResponse = await call_any_broker(
        address, history_pb2_grpc.HistoryServiceStub, "Report", request
    )
    return response


def _name(rule: history_pb2.RuleFigures) -> str:
    return printable(f"{rule.plugin or 'the broker'} {rule.rule}".strip())


def _table(response: history_pb2.ReportResponse) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("RULE", overflow="fold")
    for title in "BLOCKS", "ASKS", "APPROVED", "FAILED", "SHADOW":
        table.add_column(title, justify="right", no_wrap=True)
    table.add_column("OVER TIME", no_wrap=True)
    for rule in response.rules:
        ended = rule.approved + rule.denied + rule.expired
        table.add_row(
            Text(_name(rule)),
            _count(rule.blocks),
            _count(rule.asks),
            f"{rule.approved:,} of {ended:,}" if ended else "",
            _count(rule.failures),
            _count(rule.shadow_blocks + rule.shadow_asks),
            _bars(list(map(sum, zip(rule.stops_over_time, rule.shadow_over_time, strict=True)))),
        )
    return table


def _count(number: int) -> str:
    return f"{number:,}" if number else ""


def _bars(counts: list[int]) -> str:
    """A small chart, in which any count above zero is visible."""
    width = (len(counts) - 1) // _MAX_BARS + 1
    sums = [sum(counts[start : start + width]) for start in range(0, len(counts), width)]
    highest = max(*sums, 1)
    return "".join(_BARS[math.ceil(each / highest * (len(_BARS) - 1))] for each in sums)


def _show_exception(rule: history_pb2.RuleFigures) -> None:
    click.echo()
    say(f"# {_name(rule)}: {rule.exception_help}")
    for line in rule.exception.splitlines():
        say(line)
