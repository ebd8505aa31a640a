"""hookgate status"""

import contextlib
import itertools
import time
from collections.abc import Iterator
from typing import Any

import click
from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from hookgate._protocol import wire
from hookgate.v1 import admin_pb2, plugin_pb2
from hookgate_broker.cli.admin_client import fetch_status
from hookgate_broker.cli.options import address_option, echo_json, json_option
from hookgate_broker.cli.render.waterfall import duration
from hookgate_broker.message_json import to_json
from hookgate_broker.plugins.stats import BUCKETS
from hookgate_broker.safe_text import printable

_KINDS = wire.words(plugin_pb2.Kind)
_STYLES = {"up": "green", "disabled": "yellow"}


@click.command()
@address_option
@click.option("--watch", is_flag=True, help="Keep the table of plugins up to date, until Ctrl-C.")
@json_option
def status(address: str | None, watch: bool, as_json: bool) -> None:
    """Show the plugins, and each hook's chain in order."""
    response = fetch_status(address)
    console = Console()
    if not console.is_terminal:
        console.width = 200
    if watch:
        with contextlib.suppress(KeyboardInterrupt):
            _watch(console, itertools.chain([response], _poll(address)), as_json)
    elif as_json:
        echo_json(to_json(response))
    else:
        console.print(Group(_plugins_view(console, response), *_chain_views(response)))
        if response.unknown_tools:
            console.print(_unknown_tools_view(response))


def _poll(address: str | None) -> Iterator[admin_pb2.StatusResponse | str]:
    """A status each second, or why there is none. A watch outlasts a broker's restart."""
    while True:
        time.sleep(1)
        try:
            yield fetch_status(address)
        except click.ClickException as error:
            yield error.message


def _watch(
    console: Console, updates: Iterator[admin_pb2.StatusResponse | str], as_json: bool
) -> None:
    views = (Text(u, "red") if isinstance(u, str) else _plugins_view(console, u) for u in updates)
    if as_json:
        for update in updates:
            echo_json({"error": update} if isinstance(update, str) else to_json(update))
    elif console.is_interactive:
        with Live(console=console, auto_refresh=False) as live:
            for view in views:
                live.update(view, refresh=True)
    else:
        for view in views:
            console.print(Group(view, ""))


def _table(*headers: str) -> Table:
    """A header that starts with ">" is that of a column aligned to the right."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for header in headers:
        justify: Any = "right" if header.startswith(">") else "left"
        table.add_column(header.lstrip(">"), justify=justify, overflow="fold")
    return table


def _cells(*values: object) -> list[Text]:
    """As Text, so that nothing in a value is read as markup."""
    return [value if isinstance(value, Text) else Text(printable(str(value))) for value in values]


def _bound(microseconds: int) -> str:
    """A quantile comes as its bucket's upper bound. The last also stands for all beyond it."""
    if microseconds >= BUCKETS[-1]:
        return f">{duration(BUCKETS[-2])}"
    return f"≤{duration(microseconds)}"


def _ago(seconds: float) -> str:
    for unit, size in ("d", 86_400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds // size:.0f} {unit} ago"
    return f"{seconds:.0f} s ago"


def _heading(response: admin_pb2.StatusResponse) -> Text:
    """Whether the broker is ready, what it runs under, and what is wrong with either."""
    if not response.ready:
        readiness = Text("not ready", "red")
    elif response.warnings or any(one.warnings or one.edited_files for one in response.plugins):
        readiness = Text("ready, with warnings", "yellow")
    else:
        readiness = Text("ready", "green")
    heading = Text(f"hookgate {printable(response.version)}")
    if response.open_mode:
        heading.append(" in open mode", "bold yellow")
    heading.append(": ")
    heading.append(readiness)
    heading.append(f", {response.events_in_flight} events in flight")
    heading.append(f", {response.event_timeout:g} s per event\n")
    if response.config:
        heading.append(f"{printable(response.config)}, process {response.pid}\n", "dim")
    if response.store.state == "ok":
        heading.append(f"store {printable(response.store.url)}: ok\n", "dim")
    if response.open_approvals:
        heading.append(f"open approvals: {response.open_approvals} (see `hookgate approvals`)\n")
    for problem in response.problems:
        heading.append(f"{printable(problem)}\n", "red")
    for warning in response.warnings:
        heading.append(f"warning: {printable(warning)}\n", "yellow")
    return heading


def _plugins_view(console: Console, response: admin_pb2.StatusResponse) -> RenderableType:
    health = "plugin", "state", ">replicas", ">restarts"
    work = ">calls", ">blocks", ">failures", ">p50", ">p99", ">last call"
    whole = _table(*health, *work)
    halves = (_table(*health), _table("plugin", *work))  # For a narrow terminal.
    handlers = [handler for hook in response.hooks for handler in hook.handlers]
    shadows = {h.plugin for h in handlers} - {h.plugin for h in handlers if not h.shadow}
    notes: list[str | Text] = []
    for plugin in response.plugins:
        state = Text(printable(plugin.state.replace("_", " ")), _STYLES.get(plugin.state, "red"))
        if plugin.id in shadows:
            state.append(" (shadow)", "dim")
        if plugin.edited_files:
            state.append(" (stale)", "yellow")
            files = ", ".join(plugin.edited_files)
            note = f"{plugin.id}: runs older code than {files}: run `hookgate reload`"
            notes.append(Text(printable(note), "yellow"))
        times = [_bound(plugin.p50_microseconds), _bound(plugin.p99_microseconds)]
        times = [*times, _ago(plugin.idle_seconds)] if plugin.calls else ["-"] * 3
        counts = plugin.replicas, plugin.restarts, plugin.calls, plugin.blocks, plugin.failures
        cells = _cells(plugin.id, state, *counts, *times)
        whole.add_row(*cells)
        halves[0].add_row(*cells[: len(health)])
        halves[1].add_row(cells[0], *cells[len(health) :])
        for warning in plugin.warnings:
            notes.append(Text(printable(f"{plugin.id}: warning: {warning}"), "yellow"))
        if plugin.observer_drops:
            notes.append(f"{plugin.id}: its observers missed {plugin.observer_drops} decisions")
        if plugin.HasField("exit_code") and plugin.state in ("crash_loop", "absent"):
            notes.append(f"{plugin.id}: exited with {plugin.exit_code}")
            notes += [f"    {line}" for line in plugin.last_output]
    needed = console.measure(whole, options=console.options.update_width(1000)).maximum
    table = whole if needed <= console.width else Group(halves[0], "", halves[1])
    if notes:
        notes.insert(0, "")
    return Group(_heading(response), table, *_cells(*notes))


def _unknown_tools_view(response: admin_pb2.StatusResponse) -> RenderableType:
    return Group(
        Text("\nTools seen with no known kind", "bold"),
        Text(printable(", ".join(response.unknown_tools))),
        Text("If one runs commands or opens files, give it a kind under [tools].", "dim"),
    )


def _chain_views(response: admin_pb2.StatusResponse) -> list[RenderableType]:
    views: list[RenderableType] = []
    for hook in response.hooks:
        table = _table(hook.name, "kind", ">priority", ">timeout", "on failure", "match")
        for handler in hook.handlers:
            name = f"  {handler.plugin}.{handler.handler}"
            kind = _KINDS[handler.kind]
            if handler.shadow:
                kind += " (shadow)"
            if not handler.handler:  # A placeholder has no name.
                name = f"  {handler.plugin}"
                kind = "not registered"
            counts = not handler.shadow and handler.kind != plugin_pb2.KIND_OBSERVE
            policy = handler.on_failure if counts else "-"
            match = " ".join([*handler.match, *(f"kind={kind}" for kind in handler.tool_kinds)])
            table.add_row(
                *_cells(name, kind, handler.priority, f"{handler.timeout:g} s", policy, match)
            )
        if hook.handlers:
            views += ["", table]
    return views
