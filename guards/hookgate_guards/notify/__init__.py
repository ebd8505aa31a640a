"""The `notify` plugin: tells people about approvals, through any service that Apprise knows.

Its handlers are observers, so no call waits for a notification, and a failed one loses nothing.
"""

from typing import Any

from hookgate import Decision, Plugin
from hookgate.events import Event
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import parse
from hookgate_guards.notify import wording
from hookgate_guards.notify.services import Services, Settings

_HOOKS = ("approval_requested", "approval_resolved")
_SECONDS = 10  # The most that the broker gives a handler by default.


def check(settings: dict[str, Any], entry: Entry) -> Services:
    entry.hooks(_HOOKS)
    return Services(parse(settings, Settings), entry.directory)


def build(entry: Entry) -> Plugin:
    plugin = Plugin(entry.id, name="Notify")
    services: Services

    @plugin.on_settings
    def configure(settings: dict[str, Any]) -> None:
        nonlocal services
        services = check(settings, entry)

    def send(event: Event, decision: Decision) -> None:
        services.send(wording.message(event.payload), _SECONDS - 1)

    for hook in entry.hooks(_HOOKS):
        plugin.observe(hook, timeout=_SECONDS)(send)
    return plugin
