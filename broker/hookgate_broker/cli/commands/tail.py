"""hookgate tail"""

import asyncio
import contextlib
import typing

import click

from hookgate._protocol.decision import Outcome, Step
from hookgate.typos import unknown
from hookgate.v1 import admin_pb2
from hookgate_broker.cli.admin_client import admin_method, fetch_status
from hookgate_broker.cli.options import BadInput, address_option, json_option
from hookgate_broker.cli.render.waterfall import (
    cause,
    duration,
    outcome_label,
    step_name,
    step_result,
)
from hookgate_broker.journal import reader, records
from hookgate_broker.journal.filter import Filter
from hookgate_broker.journal.records import AdminRecord, ApprovalRecord, DecisionRecord, Record
from hookgate_broker.safe_text import json_text, printable


@click.command()
@click.option("--hook", multiple=True, metavar="HOOK", help="Only events on this hook.")
@click.option(
    "--plugin",
    multiple=True,
    metavar="ID",
    help="Only events on which this plugin gave a verdict, rewrote or failed.",
)
@click.option(
    "--outcome", multiple=True, type=click.Choice(typing.get_args(Outcome)), help="Only these."
)
@click.option("--conversation", multiple=True, metavar="ID", help="Only this conversation.")
@address_option
@json_option
def tail(address: str | None, as_json: bool, **filters: tuple[str, ...]) -> None:
    """Follow decisions as they are made, until Ctrl-C.

    Each filter may be given more than once. With --json, the lines are the decision log's.
    """
    filters["conversation"] = tuple(name[: records.MAX_LABEL] for name in filters["conversation"])
    wanted = Filter(**filters)
    status = fetch_status(address)
    hooks = [hook.name for hook in status.hooks]
    plugins = [plugin.id for plugin in status.plugins]
    for hook in wanted.hook:
        if hook not in hooks:
            raise BadInput(unknown("hook", hook, hooks))
    for plugin in set(wanted.plugin).difference(plugins):  # Only a warning, since it may yet join.
        click.echo(f"warning: {printable(unknown('plugin', plugin, plugins))}", err=True)
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(_follow(address, wanted, as_json))


async def _follow(address: str | None, wanted: Filter, as_json: bool) -> None:
    async with admin_method(address, "Tail") as method:
        async for frame in method(admin_pb2.TailRequest()):
            if frame.dropped:
                click.echo(f"left out {frame.dropped} records, to keep up", err=True)
            elif not frame.lines:
                click.echo("following decisions; Ctrl-C stops", err=True)
            shown = []
            for line in frame.lines.splitlines():
                try:
                    record = reader.parse(line)
                except ValueError as error:
                    click.echo(
                        printable(f"cannot read a record of the broker's: {error}"), err=True
                    )
                    continue
                if isinstance(record, Record) and wanted.admits(record):
                    shown += [json_text(line.decode())] if as_json else _lines(record)
            if shown:
                text = "\n".join(shown)
                click.echo(text.encode() if as_json else text)
    raise click.ClickException("the broker ended the stream")


def _lines(record: Record) -> list[str]:
    time = click.style(f"{record.time.astimezone():%H:%M:%S.%f}"[:-3], dim=True)
    if isinstance(record, AdminRecord):
        words = filter(None, [f"{record.admin}:", record.action, record.plugin, record.detail])
        return [f"{time} {outcome_label('admin')} {printable(' '.join(words))}"]
    event = printable(f"{record.event_id}  {record.hook}")
    if isinstance(record, ApprovalRecord):
        return [f"{time} {outcome_label('ask')} {event}  {_approval(record)}"]
    lines = []
    if isinstance(record, DecisionRecord):
        subject = f"{event} {printable(record.tool or '')}".rstrip()
        facts = [subject, printable(record.summary), duration(record.microseconds), cause(record)]
        facts += [_step(s) for s in record.trace if _noteworthy(s, record)]
        if record.approved_by:
            facts.append(printable(f"approved by {record.approved_by}"))
        noting = dict.fromkeys(note.plugin for note in record.notes)
        facts += [printable(f"{plugin}: note") for plugin in noting]
        lines.append(f"{time} {outcome_label(record.outcome)} {'  '.join(filter(None, facts))}")
    for step in record.trace if isinstance(record, DecisionRecord) else [record.step]:
        if step.shadow and records.acted(step):
            note = f"{_step(step)} {printable(step.reason)}".rstrip()
            lines.append(f"{time} {outcome_label('shadow')} {event}  {note}")
    return lines


def _approval(record: ApprovalRecord) -> str:
    words = [
        record.approval_id and f"approval {record.approval_id}",
        record.action.replace("_", " "),
        record.approver and f"({record.approver})",
        record.comment,
    ]
    return printable(" ".join(filter(None, words)))


def _noteworthy(step: Step, record: DecisionRecord) -> bool:
    """A rewrite, or a failure that the reason does not tell of."""
    skipped = step.failure is not None and step.plugin != record.plugin
    return not step.shadow and (step.rewrote or skipped)


def _step(step: Step) -> str:
    return f"{step_name(step)}: {step_result(step)}"
