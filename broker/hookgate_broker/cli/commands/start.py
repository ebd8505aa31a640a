"""hookgate start, hookgate stop and hookgate logs"""

import os
import time
from collections import deque
from collections.abc import Iterator

import click

from hookgate_broker.cli import background_control as control
from hookgate_broker.cli.options import BadInput, config_option, say
from hookgate_broker.config.load import NoConfig, find, load
from hookgate_broker.safe_text import printable
from hookgate_hosts.background import starter
from hookgate_hosts.background.folder import RunFolder, default_config

_FOLLOW_SECONDS = 0.2


@click.command()
@config_option
def start(config_path: str | None) -> None:
    """Run the broker in the background. This returns when it is ready, or with the cause."""
    folder = _run_folder(config_path)
    if not os.path.lexists(folder.config):
        raise BadInput(f"there is no {folder.config}. To write a config, run `hookgate setup`")
    config = load(folder.config)
    was_running = control.running_broker(folder) is not None
    if not was_running:
        control.save_environment(folder)
    control.start_broker(folder, config)
    state = folder.state()
    news = "is already running" if was_running else "is ready"
    where = ", ".join(state.addresses)
    say(f"the broker {news} at {where}, with {folder.config} (process {state.pid})")
    if was_running and starter.is_outdated(state):
        say(f"hookgate has changed since it started: run {folder.command('setup')}")


@click.command()
@config_option
def stop(config_path: str | None) -> None:
    """Stop the background broker, once the events in flight are decided."""
    folder = _run_folder(config_path)
    if not control.stop_broker(folder):
        say(f"no background broker is running with {folder.config}")
        if control.running_broker(RunFolder(default_config())):
            say(f"one is running with {default_config()}: name that file with --config")
        return
    say("stopped the broker")
    say("the next call from an agent that `hookgate setup` guards will start it again")
    say("to turn hookgate off, run `hookgate uninstall --all`")


@click.command()
@config_option
@click.option("-f", "--follow", is_flag=True, help="Go on showing lines as they are written.")
@click.option(
    "-n",
    "--lines",
    "count",
    type=click.IntRange(0),
    default=100,
    show_default=True,
    help="How many of the latest lines to show.",
)
def logs(config_path: str | None, follow: bool, count: int) -> None:
    """Show the background broker's log. For decisions, see `hookgate tail`."""
    folder = _run_folder(config_path)
    if not os.path.exists(folder.log):
        raise click.ClickException(
            printable(f"there is no log at {folder.log}: run {folder.command('start')}")
        )
    log = _LogReader(folder)
    try:
        for line in deque(log.new_lines(), maxlen=count):
            say(line)
        while follow:
            time.sleep(_FOLLOW_SECONDS)
            for line in log.new_lines():
                say(line)
    except KeyboardInterrupt:
        pass
    except PermissionError as error:
        raise BadInput(f"cannot read {error.filename}: {error.strerror}") from None


class _LogReader:
    """Reads the older log and then the current one. It knows each by its inode, as they rotate."""

    def __init__(self, folder: RunFolder) -> None:
        self._paths = [folder.older_log, folder.log]
        self._offsets: dict[int, int] = {}

    def new_lines(self) -> Iterator[str]:
        offsets = {}
        for path in filter(os.path.exists, self._paths):
            with open(path, "rb") as file:
                status = os.fstat(file.fileno())
                offset = self._offsets.get(status.st_ino, 0)
                file.seek(offset if offset <= status.st_size else 0)
                text = file.read().decode(errors="replace")
                offsets[status.st_ino] = file.tell()
            yield from text.splitlines()
        self._offsets = offsets


def _run_folder(config_path: str | None) -> RunFolder:
    try:
        return RunFolder(find(config_path))
    except NoConfig:
        return RunFolder(default_config())  # Its broker may still run, and has left a log.
