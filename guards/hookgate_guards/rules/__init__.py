"""The `rules` guard: the operator's own conditions, in CEL.

The rules that are enforced on a hook share one handler. Each rule in shadow mode has a handler of
its own, so that the trace shows what each would have done.
"""

from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from hookgate import Plugin, Verdict, ask, block
from hookgate.events import Event
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import SetupError, Table, parse
from hookgate_guards._base.verdicts import strictest
from hookgate_guards.rules import variables
from hookgate_guards.rules.rule import DEFAULT_HOOK, Rule, RuleTable


class Settings(Table, frozen=True):
    """The guard's `settings` table."""

    rules: Annotated[tuple[RuleTable, ...], Meta(min_length=1)]


class Place(NamedTuple):
    """Which handler applies a rule. `shadow` is the rule's name, if it is in shadow mode."""

    hook: str
    shadow: str | None = None

    @classmethod
    def of(cls, hook: str, mode: str, name: str | None) -> "Place":
        return cls(hook, name if mode == "shadow" else None)


def check(settings: dict[str, Any], entry: Entry) -> list[Rule]:
    rules = []
    names = set()
    for number, table in enumerate(parse(settings, Settings).rules):
        key = f"settings.rules[{number}]"
        if table.name and table.name in names:
            raise SetupError(f"{key}.name: an earlier rule is named {table.name!r} too")
        names.add(table.name)
        rules.append(Rule(key, table, entry))
    return rules


def build(entry: Entry) -> Plugin:
    plugin = Plugin(entry.id, name="Rules")
    places = _places(entry)
    rules_at: dict[Place, list[Rule]] = {}

    @plugin.on_settings
    def configure(settings: dict[str, Any]) -> None:
        sorted_rules: dict[Place, list[Rule]] = {place: [] for place in places}
        for rule in check(settings, entry):
            place = Place.of(rule.table.hook, rule.table.mode, rule.table.name)
            if place not in sorted_rules:
                raise SetupError(f"this process was not started for that rule on {place.hook}")
            sorted_rules[place].append(rule)
        rules_at.update(sorted_rules)

    def subscribe(place: Place) -> None:
        event_type = variables.event_type_of(place.hook, entry)

        def apply_rules(event: Event) -> Verdict | None:
            return _apply(rules_at[place], event, event_type)

        if place.shadow:
            apply_rules.__name__ = place.shadow
        # A hook on which nothing can be stopped takes no guards.
        kind = plugin.guard if place.hook in entry.verdicts else plugin.on
        kind(place.hook, shadow=bool(place.shadow), labels=False)(apply_rules)

    for place in places:
        subscribe(place)
    return plugin


def _places(entry: Entry) -> list[Place]:
    """The handlers to subscribe. A hook with no rule gets none, unless the entry lists it."""
    places = [Place(hook) for hook in entry.listed_hooks if hook in entry.verdicts]
    for rule in entry.early_settings.get("rules", ()):
        hook = rule.get("hook", DEFAULT_HOOK)
        places.append(Place.of(hook, rule.get("mode", "enforce"), rule.get("name")))
    return list(dict.fromkeys(places))


def _apply(rules: list[Rule], event: Event, event_type: type[Event]) -> Verdict | None:
    """The first block wins. Otherwise every ask is reported."""
    if not rules:
        return None
    with_labels = any(rule.reads_labels for rule in rules)
    values = variables.values(event, event_type, with_labels=with_labels)
    asking = []
    for rule in rules:
        if not rule.applies(event, values):
            continue
        table = rule.table
        if table.note:
            event.note(table.note)
        if table.label:
            event.add_label(table.label)
        if rule.verdict == "block":
            return block(table.reason or "", rule=table.name)
        if rule.verdict == "ask":
            asking.append(ask(table.reason or "", rule=table.name, approvers=table.approvers))
    return strictest(asking)
