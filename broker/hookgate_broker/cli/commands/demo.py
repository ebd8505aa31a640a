"""hookgate demo"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import click

from hookgate import Client
from hookgate._protocol import environment, fast_json
from hookgate.v1 import admin_pb2
from hookgate_broker.cli.admin_client import fetch_status
from hookgate_broker.cli.options import CONFIG_NAME
from hookgate_broker.cli.render.waterfall import show

_START_SECONDS = 60


@click.command()
def demo() -> None:
    """Run the broker and the example plugins, and show what they do to some events."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    environment.forget()
    with tempfile.TemporaryDirectory(prefix="hookgate-") as directory:
        examples = Path(str(files("hookgate_broker") / "data/examples"))
        shutil.copytree(examples, directory, dirs_exist_ok=True)
        address = f"unix:{directory}/gate.sock"
        log = Path(directory, "broker.log")
        serve = ["serve", "--config", f"{directory}/{CONFIG_NAME}", "--listen", address]
        with log.open("w") as stderr:
            broker = subprocess.Popen(
                [sys.executable, "-Pm", "hookgate_broker", *serve], stderr=stderr
            )
        try:
            _wait_until(lambda: broker.poll() is not None or " ready\n" in log.read_text())
            if broker.returncode is not None:
                raise click.ClickException(f"the broker did not start:\n{log.read_text()}")
            plugins = fetch_status(address).plugins
            click.echo(f"The broker is process {broker.pid}. Each plugin is a process of its own:")
            click.echo("\n".join(f"  {plugin.id} ({plugin.pids[0]})" for plugin in plugins))
            with Client(address) as gate:
                _tour(gate, lambda: {plugin.id: plugin for plugin in fetch_status(address).plugins})
        finally:
            broker.terminate()
            broker.wait()
    click.echo("\nEverything has stopped. To start on your own: hookgate init")


def _tour(gate: Client, plugins: Callable[[], dict[str, admin_pb2.PluginStatus]]) -> None:
    def scene(title: str, hook: str, payload: dict[str, Any]) -> None:
        click.secho(f"\n{title}", bold=True)
        click.secho(f"  {fast_json.encode(payload).decode()}", dim=True)
        show(hook, gate.emit(hook, payload))

    def run(title: str, tool: str, **parameters: str) -> None:
        scene(title, "before_tool_call", {"toolName": tool, "parameters": parameters})

    run("1. Nobody objects, so the tool call passes.", "exec", command="ls -la")
    run("2. A plugin rewrites a search, and the guard looks again.", "web_search", query="otters")
    run("3. A guard blocks a command. Lower priorities never see it.", "exec", command="rm -r -f /")
    scene("4. A message is cancelled.", "message_sending", {"message": {"text": "这是机密文件"}})
    frozen = plugins()["inject_parameters"].pids[0]
    os.kill(frozen, signal.SIGSTOP)
    try:
        run("5. A plugin is frozen (SIGSTOP). Silence is not a pass.", "web_search", query="otters")
    finally:
        os.kill(frozen, signal.SIGCONT)
    os.kill(plugins()["block_commands"].pids[0], signal.SIGKILL)
    _wait_until(lambda: plugins()["block_commands"].restarts > 0)
    run(
        "6. The guard is killed (SIGKILL). The event waits for its restart.",
        "exec",
        command="sudo id",
    )
    click.echo(f"  block_commands is back as process {plugins()['block_commands'].pids[0]}")


def _wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise click.ClickException(f"the plugins did not start within {_START_SECONDS} s")
        time.sleep(0.02)
