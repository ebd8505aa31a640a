"""hookgate explain"""

from pathlib import Path

import click

from hookgate_broker.cli.options import BadInput, config_option, json_option
from hookgate_broker.cli.render.waterfall import waterfall
from hookgate_broker.config.load import find, load
from hookgate_broker.errors import ConfigError
from hookgate_broker.journal import reader, records
from hookgate_broker.safe_text import json_text, printable


@click.command()
@click.argument("event_id")
@config_option
@click.option("--log", "log_path", metavar="FILE", help="The decision log. Default: the config's.")
@json_option
def explain(event_id: str, config_path: str | None, log_path: str | None, as_json: bool) -> None:
    """Draw the waterfall of an event in the decision log, or in its rotated files.

    The broker need not be running. The exit code is 1 if the event is not there.
    """
    path = Path(log_path) if log_path else _configured(config_path)
    try:
        record = reader.find_event(path, event_id.strip(), _warn)
    except OSError as error:
        raise BadInput(f"cannot read {error.filename or path}: {error.strerror}") from None
    if record is None:
        raise click.ClickException(printable(f"there is no event {event_id!r} in {path}"))
    if as_json:
        click.echo(json_text(records.to_lines([record]).decode().rstrip()).encode())
        return
    click.echo(waterfall(record.hook, record))
    facts = {
        "time": record.time.astimezone().isoformat(" ", "milliseconds"),
        "host": record.host,
        "conversation": record.conversation,
        "tool": record.tool,
        "traceparent": record.traceparent,
        "payload": json_text(bytes(record.payload).decode()),
        "rewritten to": json_text(bytes(record.final_payload).decode()),
        "answer": json_text(bytes(record.answer).decode()),
    }
    click.echo()
    for name, value in facts.items():
        if value:
            click.echo(f"  {click.style(f'{name:<12}', dim=True)}  {printable(value)}")


def _warn(problem: str) -> None:
    click.echo(printable(problem), err=True)


def _configured(config_path: str | None) -> Path:
    try:
        config_path = find(config_path)
        config = load(config_path)
    except ConfigError as error:
        raise BadInput(f"{error}; or name the decision log with --log") from None
    if not config.log:
        raise BadInput(f"{config_path} has no [log] table, so decisions are not recorded")
    return config.resolve(config.log.path)
