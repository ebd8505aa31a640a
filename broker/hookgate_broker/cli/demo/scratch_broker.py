"""A broker in a temporary folder, which leaves nothing behind."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import click

from hookgate_broker.cli.options import CONFIG_NAME

_START_SECONDS = 60


class Running(NamedTuple):
    """A broker that is ready."""

    address: str
    pid: int


@contextlib.contextmanager
def copy_of(data_folder: str) -> Iterator[Path]:
    """A temporary copy of a config and its plugins, which ship with the package."""
    with tempfile.TemporaryDirectory(prefix="hookgate-") as directory:
        source = Path(str(files("hookgate_broker") / "data" / data_folder))
        shutil.copytree(source, directory, dirs_exist_ok=True)
        Path(directory).chmod(0o700)  # The copy has taken the mode of its source.
        yield Path(directory)


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[Running]:
    address = f"unix:{folder}/gate.sock"
    log = folder / "broker.log"
    serve = ["serve", "--config", str(folder / CONFIG_NAME), "--listen", address]
    with log.open("w") as stderr:
        broker = subprocess.Popen([sys.executable, "-Pm", "hookgate_broker", *serve], stderr=stderr)
    try:
        wait_until(lambda: broker.poll() is not None or " ready\n" in log.read_text())
        if broker.returncode is not None:
            raise click.ClickException(f"the broker did not start:\n{log.read_text()}")
        yield Running(address, broker.pid)
    finally:
        broker.terminate()
        broker.wait()


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise click.ClickException(f"the plugins did not start within {_START_SECONDS} s")
        time.sleep(0.02)
