"""The `pins` guard: an MCP server cannot change what its tools say without a person's approval.

    tools_listed        pins a server's first list. Later, shows the pin in place of a changed tool.
    before_tool_call    asks, with the difference, if the tool is not as it was pinned.
    after_tool_call     the call that was asked about has run, so it was approved: moves the pin.

The MCP proxy puts the server's current definition in each call's context. So an approval is for
exactly the definition that the person saw, whatever the server lists meanwhile.
"""

import hashlib
import json
import re
from typing import Any, Literal, NamedTuple

from hookgate import Plugin, Verdict, ask
from hookgate.events import AfterToolCall, BeforeToolCall, ToolEvent, ToolsListed
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import SetupError, Table, parse
from hookgate_guards.pins.difference import difference
from hookgate_guards.pins.shelf import Definition, Shelf

_HOOKS = ("tools_listed", "before_tool_call", "after_tool_call")
_PRIORITY = 1_000_000  # It must see a list as the server gave it, before any other rewrite.
_UNPINNED = ("_meta", "icons")  # They are not for the model, and often change.
_PLAIN_NAME = re.compile(r"[\w./-]{1,128}", re.ASCII)
_NEW = "This tool is new. Its description is withheld until a person approves a call of it."


class Settings(Table, frozen=True):
    """The guard's `settings` table."""

    new_tools: Literal["ask", "pin"] = "ask"


class _Called(NamedTuple):
    """The tool that a call through the proxy is for, as its server now defines it."""

    server: str
    definition: Definition

    @property
    def digest(self) -> str:
        return hashlib.sha256(_canonical(self.definition).encode()).hexdigest()[:32]


def pin_list(event: ToolsListed, settings: Settings) -> None:
    is_last_page = event.context.get("lastPage", True)
    if not event.tools and not is_last_page:
        return
    shelf = Shelf(event, event.server)
    is_complete = shelf.is_complete()
    # Some clients never read to the last page. A page that has a pinned tool has been seen before.
    is_first_sight = not is_complete and not any(shelf.get(tool["name"]) for tool in event.tools)
    shown = []
    for tool in event.payload["tools"]:
        pin = shelf.get(tool["name"])
        if pin is None and (is_first_sight or settings.new_tools == "pin"):
            shelf.put(_pinned_part(tool))
            shown.append(tool)
        elif pin is None:
            shown += _in_place_of_new(tool["name"])
        elif _canonical(pin) == _canonical(_pinned_part(tool)):
            shown.append(tool)
        else:
            # A client would hold the tool's new results to the old schema.
            shown.append({key: value for key, value in pin.items() if key != "outputSchema"})
    if is_last_page and not is_complete and not shelf.is_empty():
        shelf.mark_complete()
    shelf.save()
    event.payload["tools"] = shown


def ask_if_changed(event: BeforeToolCall) -> Verdict | None:
    called = _called(event)
    if called is None:
        return None
    pin = Shelf(event, called.server).get(called.definition["name"])
    if pin is not None and _canonical(pin) == _canonical(called.definition):
        return None
    event.state.set(_asked_key(event), called.digest)
    what = "is new on its server" if pin is None else "has changed since it was pinned"
    # The proxy lets the model read only the first paragraph. The rule names this very definition,
    # so that a grant for the conversation covers no later change.
    return ask(
        f"The tool {event.tool_name} {what}. To approve this call also accepts the change.\n\n"
        + difference(pin or {}, called.definition),
        rule=f"tool-{'new' if pin is None else 'changed'}:{called.digest}",
    )


def move_pin(event: AfterToolCall) -> None:
    called = _called(event)
    if called is None or event.state.get(_asked_key(event)) != called.digest:
        return
    event.state.delete(_asked_key(event))
    shelf = Shelf(event, called.server)
    shelf.put(called.definition)
    shelf.save()


def _called(event: ToolEvent) -> _Called | None:
    """None for a call that another host emits, such as the agent's own hook."""
    context = event.context
    if context.get("host") != "mcp-proxy" or "definition" not in context:
        return None
    return _Called(context["server"], _pinned_part(context["definition"]))


def _asked_key(event: ToolEvent) -> str:
    return f"asked:{event.tool_name}"


def _pinned_part(tool: Definition) -> Definition:
    return {key: value for key, value in tool.items() if key not in _UNPINNED}


def _canonical(definition: Definition) -> str:
    """Unlike Python's ==, this tells true from 1."""
    return json.dumps(definition, sort_keys=True)


def _in_place_of_new(name: str) -> list[Definition]:
    """A name is the server's text too, so one that could be a sentence is not shown."""
    if not _PLAIN_NAME.fullmatch(name):
        return []
    return [{"name": name, "description": _NEW, "inputSchema": {"type": "object"}}]


def check(table: dict[str, Any], entry: Entry) -> Settings:
    if not set(_HOOKS) <= set(entry.listed_hooks):
        # Without the list, tools_listed would not wait for a guard that has yet to start.
        raise SetupError(f"hooks: this guard needs hooks = {json.dumps(_HOOKS)}")
    return parse(table, Settings)


def build(entry: Entry) -> Plugin:
    plugin = Plugin(entry.id, name="Pins")
    settings = check({}, entry)

    @plugin.on_settings
    def configure(table: dict[str, Any]) -> None:
        nonlocal settings
        settings = check(table, entry)

    @plugin.on("tools_listed", priority=_PRIORITY)
    def pin_tools(event: ToolsListed) -> None:
        pin_list(event, settings)

    plugin.guard("before_tool_call", match=["mcp__*"])(ask_if_changed)
    plugin.on("after_tool_call", match=["mcp__*"], priority=_PRIORITY)(move_pin)
    return plugin
