"""The `flow` guard: asks before a conversation that could be made to leak data sends anything.

That takes two things: it has read private data, and content that an outsider could have written.
"""

from typing import Annotated, Any

import msgspec

from hookgate import Plugin, Verdict, ask
from hookgate.events import AfterToolCall, BeforeToolCall, ToolEvent
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import SetupError, Table, parse
from hookgate_guards._base.verdicts import strictest
from hookgate_guards._bash.parser import shfmt
from hookgate_guards._net import naming
from hookgate_guards.flow.roles import LABELS, Classifier, Roles
from hookgate_guards.flow.selection import Label, Role, Selector

_HOOKS = ("before_tool_call", "after_tool_call")
# After the other guards, so that a call which one of them blocks is not taken for a read.
_PRIORITY = -10
_WORDS = {"private": "private data", "untrusted": "untrusted content"}
_MAX_SINKS_NAMED = 5


class Settings(Table, frozen=True):
    """What is added to the default sources and sinks, and what is left out of them."""

    private: Selector = Selector()
    untrusted: Selector = Selector()
    outward: Selector = Selector()
    ignore: Selector = Selector()
    defaults: bool = True
    requires: Annotated[tuple[Label, ...], msgspec.Meta(min_length=1)] = LABELS


class Guard:
    """The guard's handlers, under one set of settings. A call with no role never uses the store."""

    def __init__(self, settings: Settings, entry: Entry) -> None:
        if settings.outward.paths:
            raise SetupError("settings.outward.paths: only tools, commands and hosts can be sinks")
        own: dict[Role, Selector] = {
            "private": settings.private,
            "untrusted": settings.untrusted,
            "outward": settings.outward,
        }
        self._required = settings.requires
        self._classifier = Classifier(
            own, settings.ignore, entry.directory, uses_defaults=settings.defaults
        )

    def before(self, event: BeforeToolCall) -> Verdict | None:
        roles = self._classifier.roles(event)
        verdict = self._verdict(event, roles) if roles.sinks else None
        # A read counts from its start, so that a call which runs beside it finds the label.
        _remember(event, roles)
        return verdict

    def after(self, event: AfterToolCall) -> None:
        """For a call whose start the guard did not see."""
        if not event.failed:
            _remember(event, self._classifier.roles(event))

    def _verdict(self, event: BeforeToolCall, roles: Roles) -> Verdict | None:
        """A call that is repeated after its approval gets the same asks, with the same reasons."""
        sinks = list(dict.fromkeys(sink.description for sink in roles.sinks))
        reason = f"This call sends to {', '.join(sinks[:_MAX_SINKS_NAMED])}."
        private = roles.sources.get("private")
        if private:
            reason += f" It reads private data from {private}."
        if private and not roles.only_loads:
            rule = "read-and-send"
        else:
            rule = "send-after-read"
            needed = [label for label in self._required if not (label == "private" and private)]
            reads = [_earlier(event, label) for label in needed]
            if None in reads:
                return None
            if reads:
                reason += f" This conversation has read {' and '.join(filter(None, reads))}."
        subjects = [sink.subject for sink in roles.sinks if not sink.is_unknown]
        names = naming.rules(rule, subjects, event)
        if len(subjects) < len(roles.sinks):
            names.append(naming.UNKNOWN_RULE)
        return strictest(ask(reason, rule=name) for name in names)


def _remember(event: ToolEvent, roles: Roles) -> None:
    """A shadow adds no labels but has state, so the state is what the guard itself goes by.

    Each label has a key of its own, so that parallel calls cannot undo each other's work.
    """
    for label, source in roles.sources.items():
        event.add_label(label)
        if event.state.get(label) is None:
            event.state.set(label, {"source": source, "event": event.id})


def _earlier(event: ToolEvent, label: Label) -> str | None:
    """Describes the event that gave the conversation a label. None if it does not have it."""
    record = event.state.get(label)
    if record:
        return f"{_WORDS[label]} from {record['source']} (event {record['event']})"
    if label in event.labels:
        return f"{_WORDS[label]} (it has the label {label!r})"
    return None


def check(settings: dict[str, Any], entry: Entry) -> Guard:
    shfmt()
    entry.require("before_tool_call", among=_HOOKS)
    return Guard(parse(settings, Settings), entry)


def build(entry: Entry) -> Plugin:
    plugin = Plugin(entry.id, name="Flow")
    guard = check({}, entry)

    @plugin.on_settings
    def configure(settings: dict[str, Any]) -> None:
        nonlocal guard
        guard = check(settings, entry)

    # With labels=False, the broker reads the labels only for a call that asks for them.
    @plugin.guard("before_tool_call", priority=_PRIORITY, labels=False)
    def follow_data(event: BeforeToolCall) -> Verdict | None:
        return guard.before(event)

    def label_results(event: AfterToolCall) -> None:
        guard.after(event)

    if "after_tool_call" in entry.hooks(_HOOKS):
        plugin.guard("after_tool_call", priority=_PRIORITY, labels=False)(label_results)
    return plugin
