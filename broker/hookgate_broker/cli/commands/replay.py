"""hookgate replay"""

import asyncio
import contextlib
import itertools
import logging
import os
import sys
from collections.abc import Iterator
from typing import BinaryIO

import click
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from hookgate import Decision
from hookgate._protocol.errors import InvalidEvent
from hookgate._transport import process_tuning
from hookgate_broker.broker import Broker
from hookgate_broker.cli.options import BadInput, config_option, json_option
from hookgate_broker.cli.render.replay_report import Report
from hookgate_broker.cli.signals import treat_sigterm_as_ctrl_c
from hookgate_broker.config.load import find, load
from hookgate_broker.config.model import Config
from hookgate_broker.replay import cases
from hookgate_broker.replay.cases import Case, Unusable
from hookgate_broker.replay.compare import as_the_chain_said, compare
from hookgate_broker.replay.isolated_broker import RecordedClock, private_broker, private_config
from hookgate_broker.safe_text import printable


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=click.File("rb"))
@config_option
@click.option(
    "--enforce",
    multiple=True,
    metavar="ID",
    help="Let this shadow plugin, or its shadow rules, decide.",
)
@click.option("--without", multiple=True, metavar="ID", help="Leave this plugin out.")
@click.option(
    "--ignore",
    multiple=True,
    metavar="FIELD",
    help="Do not compare this part of a rewrite, such as parameters.timestamp. A glob.",
)
@click.option("--listen", metavar="unix:PATH", help="Where separate services are to connect.")
@click.option(
    "--jobs",
    type=click.IntRange(1, 1000),
    default=1,
    metavar="N",
    help="Events at a time. Default: 1, which keeps their order.",
)
@click.option("--all", "everything", is_flag=True, help="List unchanged decisions too.")
@json_option
def replay(
    files: tuple[BinaryIO, ...],
    config_path: str | None,
    enforce: tuple[str, ...],
    without: tuple[str, ...],
    ignore: tuple[str, ...],
    listen: str | None,
    jobs: int,
    everything: bool,
    as_json: bool,
) -> None:
    """Run recorded events through a private broker, and report the decisions that change.

    FILE is a decision log with payloads, or has lines like this; - is standard input:

    \b
      {"hook": "before_tool_call", "payload": {...}, "expected": "block"}

    The config's plugins really run, observers included. The exit code is 0 if nothing changed,
    1 if a decision changed or a plugin failed, and 2 for bad input or nothing to compare.
    """
    report = Report(as_json, everything)

    async def run(config: Config) -> None:
        # A line may hold a payload, its rewrite, an answer and a trace.
        max_line = 3 * config.limits.payload_bytes + (8 << 20)
        clock = RecordedClock()
        async with private_broker(config, clock) as broker:
            with _progress(as_json) as progress:
                for file in dict.fromkeys(files):  # Standard input can be read only once.
                    name = getattr(file, "name", "<stdin>")
                    items = _read(file, name, max_line, progress)
                    # Reading and printing may stall, so no event is in flight while they go on.
                    while batch := list(itertools.islice(items, jobs)):
                        decisions = (_decide(broker, clock, item) for item in batch)
                        results = await asyncio.gather(*decisions)
                        for case, result in zip(batch, results, strict=True):
                            if isinstance(result, Unusable):
                                report.unusable(name, result)
                            else:
                                assert isinstance(case, Case)
                                report.replayed(name, case, result, compare(case, result, ignore))

    treat_sigterm_as_ctrl_c()
    logging.getLogger("hookgate").addHandler(_Stderr(logging.WARNING))
    whole = load(find(config_path))
    config = private_config(whole, enforce, without, listen)
    for name in sorted(whole.plugins.keys() - {*config.plugins, *without}):
        click.echo(f"{name} is in shadow mode; --enforce {name} lets it decide", err=True)
    process_tuning.run(run(config))
    report.summarize()
    sys.exit(report.exit_code)


async def _decide(
    broker: Broker, clock: RecordedClock, item: Case | Unusable
) -> Decision | Unusable:
    if isinstance(item, Unusable):
        return item
    if item.record:
        clock.move_to(item.record)
    try:
        decision = await broker.emit(item.hook, item.payload, caller=item.caller)
    except InvalidEvent as error:
        return Unusable(item.line, "bad", str(error))
    return as_the_chain_said(item, decision)


def _read(
    file: BinaryIO, name: str, max_line: int, progress: Progress
) -> Iterator[Case | Unusable]:
    size = os.fstat(file.fileno()).st_size if file.seekable() else None
    task = progress.add_task(printable(name), total=size, line=0)
    try:
        for item in cases.read(file, max_line):
            yield item
            if not progress.disable:
                progress.update(task, line=item.line, completed=file.tell() if size else None)
    except OSError as error:
        raise BadInput(f"cannot read {name}: {error.strerror}") from None


def _progress(as_json: bool) -> Progress:
    """On standard error. What is printed to the same terminal goes above it."""
    console = Console(stderr=True, soft_wrap=True)
    shared = sys.stdout.isatty()
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("line {task.fields[line]:,}"),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=shared,
        disable=not console.is_interactive or (as_json and shared),
    )


class _Stderr(logging.Handler):
    """Prints the broker's log. It looks up `sys.stderr` each time: the progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):
            click.echo(f"{record.levelname.lower()}: {record.getMessage()}", sys.stderr)
