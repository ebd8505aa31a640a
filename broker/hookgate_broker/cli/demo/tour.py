"""The tour in the terminal: what the example plugins do to some events."""

import os
import signal
from collections.abc import Callable
from typing import Any

import click

from hookgate import Client
from hookgate._protocol import fast_json
from hookgate.v1 import admin_pb2
from hookgate_broker.cli.admin_client import fetch_status
from hookgate_broker.cli.demo.scratch_broker import copy_of, serving, wait_until
from hookgate_broker.cli.render.waterfall import show


def run() -> None:
    with copy_of("examples") as folder, serving(folder) as broker:

        def plugins() -> dict[str, admin_pb2.PluginStatus]:
            return {plugin.id: plugin for plugin in fetch_status(broker.address).plugins}

        click.echo(f"The broker is process {broker.pid}. Each plugin is a process of its own:")
        for plugin in plugins().values():
            click.echo(f"  {plugin.id} ({plugin.pids[0]})")
        with Client(broker.address) as gate:
            _tour(gate, plugins)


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
    wait_until(lambda: plugins()["block_commands"].restarts > 0)
    run(
        "6. The guard is killed (SIGKILL). The event waits for its restart.",
        "exec",
        command="sudo id",
    )
    click.echo(f"  block_commands is back as process {plugins()['block_commands'].pids[0]}")
