"""The console, on a broker that scripted agents are using."""

import asyncio
import contextlib
import itertools
import secrets
import socket
import threading
import webbrowser
from pathlib import Path
from typing import NamedTuple

import click

from hookgate import AsyncClient
from hookgate_broker.cli.demo.agents import ASKING, BUSY, Agent, Call
from hookgate_broker.cli.demo.scratch_broker import copy_of, serving
from hookgate_broker.cli.options import CONFIG_NAME
from hookgate_broker.cli.render.waterfall import outcome_label
from hookgate_broker.safe_text import printable

_WAIT_SECONDS = 3600
_CALL_PAUSE_SECONDS = 3
_TASK_PAUSE_SECONDS = 45


class Links(NamedTuple):
    """Addresses of the console that sign in by themselves."""

    approver: str
    admin: str


def run() -> None:
    with copy_of("console_demo") as folder, contextlib.suppress(KeyboardInterrupt):
        links = prepare(folder)
        with serving(folder) as broker:
            click.echo("Scripted agents are at work. Their calls are only text, and nothing runs.")
            click.echo(f"\n  To answer them:       {links.approver}")
            click.echo(f"  To restart a plugin:  {links.admin}")
            click.echo("\nPress Ctrl-C to stop.\n")
            # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[links.approver], daemon=True).start()
            asyncio.run(_play(broker.address))


def prepare(folder: Path) -> Links:
    """Gives the config in this folder a free port, and new tokens."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        listen = f"127.0.0.1:{probe.getsockname()[1]}"
    with (folder / CONFIG_NAME).open("a") as config:
        config.write(f'\n[console]\nlisten = "{listen}"\n')

    def link(name: str, screen: str) -> str:
        token = secrets.token_urlsafe(24)
        path = folder / f"{name}.token"
        path.touch(mode=0o600)
        path.write_text(token)
        return f"http://{listen}/#/{screen}?token={token}"

    return Links(link("oncall", "inbox"), link("operator", "plugins"))


async def _play(address: str) -> None:
    async with AsyncClient(address) as gate:
        await asyncio.gather(_keep_busy(gate), *(_keep_asking(gate, agent) for agent in ASKING))


async def _keep_busy(gate: AsyncClient) -> None:
    for number in itertools.count(1):
        for call in BUSY.calls:
            await send(gate, BUSY, call, f"{BUSY.task}-{number}")
            await asyncio.sleep(_CALL_PAUSE_SECONDS)


async def _keep_asking(gate: AsyncClient, agent: Agent) -> None:
    """Does the agent's task, and starts it again some time after each answer."""
    for number in itertools.count(1):
        conversation = f"{agent.task}-{number}"
        *first_calls, last_call = agent.calls
        for call in first_calls:
            await send(gate, agent, call, conversation)
        click.echo(f"{outcome_label('ask')} {agent.host} waits to call {last_call.tool}")
        payload = agent.payload(last_call, conversation)
        decision = await gate.emit("before_tool_call", payload, wait=_WAIT_SECONDS)
        told = f"approved by {decision.approved_by}" if decision.proceed else decision.reason
        click.echo(f"{outcome_label(decision.outcome)} {agent.host} is told: {printable(told)}")
        await asyncio.sleep(_TASK_PAUSE_SECONDS)


async def send(gate: AsyncClient, agent: Agent, call: Call, conversation: str) -> None:
    payload = agent.payload(call, conversation)
    await gate.emit("before_tool_call", payload)
    if call.result:
        await gate.emit("after_tool_call", {**payload, "result": call.result})
