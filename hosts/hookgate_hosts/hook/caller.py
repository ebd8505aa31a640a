"""Works out which program sent an event, and which of its events it is."""

from __future__ import annotations

import os

from hookgate.adapters.base.ruling import Ruling
from hookgate_hosts import agents
from hookgate_hosts.agents.base import Agent, Event

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hookgate_hosts.agents.base import Decide, Json

_MAX_SETTINGS_BYTES = 1 << 20
# An event with one of these may be about a tool, so it must not pass unchecked.
_TOOL_FIELDS = frozenset({
    "tool_name", "tool_input", "tool_calls", "toolName", "toolArgs", "toolInput", "command",
})  # fmt: skip


class Unknown(Event):
    """An event that we do not install a hook for, and that is not about a tool.

    Refusing one could keep an agent from starting or from stopping.
    """

    def judge(self, decide: Decide) -> Ruling:
        return Ruling()

    def reply(self, ruling: Ruling) -> Json:
        return self.agent.no_objection()


def event_from(named: Agent, fields: object) -> Event:
    """`named` is the agent on the command line. Raises ValueError to refuse the input."""
    if not isinstance(fields, dict):
        raise ValueError("the hook's input is not a JSON object")
    agent = _sender(named, fields)
    agent.check_sender(fields)
    name = agent.event_name(fields)
    known = {**agent.events, **agent.extra_events}
    if isinstance(name, str) and name in known:
        return known[name](agent, fields)
    if name and isinstance(name, str) and _TOOL_FIELDS.isdisjoint(fields):
        return Unknown(agent, fields)
    raise ValueError(f"the hook's input is not {agent.title}'s {' or '.join(agent.events)}")


def is_guest(event: Event, named: Agent) -> bool:
    """Whether the event came to a hook that was installed for another agent."""
    return event.agent.name != named.name


def may_have_second_hook(event: Event) -> bool:
    """Whether the agent may also run another agent's hook, an administrator's or a project's."""
    agent = event.agent
    layout = agent.layout
    if any(agent.name in guests for guests in agents.GUESTS.values()):
        return True
    if layout.managed and os.path.exists(layout.managed.path):
        return True
    # A project's settings have the same place in it as the user's have in the home.
    project = agent.project(event.fields) or event.fields.get("cwd")
    shared = f"{project}{layout.folder.removeprefix('~')}/{layout.file}"
    return any(map(_names_our_hook, [shared, shared.removesuffix(".json") + ".local.json"]))


def _names_our_hook(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            return b"hookgate-hook" in file.read(_MAX_SETTINGS_BYTES)
    except OSError:
        return False


def _sender(named: Agent, fields: Json) -> Agent:
    for name, signs in agents.GUESTS.get(named.name, {}).items():
        if any(sign in fields for sign in signs):
            guest = agents.load(name)
            if isinstance(guest, Agent) and guest.sent(fields):
                return guest
    return named
