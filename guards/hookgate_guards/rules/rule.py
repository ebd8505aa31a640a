"""One of the operator's rules: its table in the config, and whether it applies to an event."""

import hashlib
import re
from typing import Annotated, Any, Literal

from msgspec import Meta

from hookgate.events import HOOKS, Event
from hookgate.state import Scope
from hookgate.typos import unknown
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import SetupError, Table, Text
from hookgate_guards.rules import variables
from hookgate_guards.rules.expression import Expression

DEFAULT_HOOK = "before_tool_call"

# The broker's limits, which a guard cannot import. A rule that is past one is refused at the start,
# since otherwise it would fail on each event. A test compares them with the broker's.
MAX_RULE = 64
MAX_APPROVERS = 16
MAX_NOTE = 4096
MAX_LABEL = 128
MAX_WINDOW_DAYS = 366

_NAME = re.compile(rf"[A-Za-z0-9_.:-]{{1,{MAX_RULE}}}")


class CountTable(Table, frozen=True):
    """A rule's `count`: it applies once `when` has held for more than `over` events."""

    over: Annotated[int, Meta(ge=0)]
    per: Annotated[float, Meta(gt=0, le=MAX_WINDOW_DAYS * 86_400)]
    scope: Scope = "conversation"
    by: Text | None = None


class RuleTable(Table, frozen=True):
    """A rule, as the config has it. docs/guards/rules.md explains each key."""

    when: Text
    name: str | None = None
    hook: str = DEFAULT_HOOK
    reason: Text | None = None
    verdict: Literal["block", "ask"] | None = None
    approvers: Annotated[tuple[Text, ...], Meta(min_length=1, max_length=MAX_APPROVERS)] | None = (
        None
    )
    note: Annotated[Text, Meta(max_length=MAX_NOTE)] | None = None
    label: Annotated[Text, Meta(max_length=MAX_LABEL)] | None = None
    count: CountTable | None = None
    mode: Literal["enforce", "shadow"] = "enforce"


class Rule:
    """A rule that has been checked and compiled. `key` is its place in the config, for errors."""

    def __init__(self, key: str, table: RuleTable, entry: Entry) -> None:
        self.table = table
        self.verdict = table.verdict or ("block" if table.reason else None)
        self._check_keys(key)
        self._check_hook(key, entry)
        declared = variables.declarations(variables.event_type_of(table.hook, entry))
        self._when = Expression(f"{key}.when", table.when, "true or false", declared)
        self._by = None
        if table.count and table.count.by:
            self._by = Expression(f"{key}.count.by", table.count.by, "text", declared)
        self.reads_labels = self._when.reads_labels or bool(self._by and self._by.reads_labels)

    def applies(self, event: Event, values: dict[str, Any]) -> bool:
        """Also counts the event, if the rule has a `count` and its `when` holds."""
        if not self._when.evaluate(values):
            return False
        count = self.table.count
        if count is None:
            return True
        counter = f"{self.table.name}"
        if self._by:
            # The value may be long, or a secret.
            counter += " " + hashlib.sha256(self._by.evaluate(values).encode()).hexdigest()
        return event.count(counter, count.per, count.scope) > count.over

    def _check_keys(self, key: str) -> None:
        table = self.table
        if table.name is not None and not _NAME.fullmatch(table.name):
            allowed = 'letters, digits, "_", ".", ":" or "-"'
            raise SetupError(f"{key}.name: a name is 1 to {MAX_RULE} {allowed}")
        if table.name is None and (table.count or table.mode == "shadow"):
            raise SetupError(f"{key}: missing key `name`, which `count` and shadow mode need")
        if table.verdict and not table.reason:
            raise SetupError(f"{key}: missing key `reason`")
        if not (table.reason or table.note or table.label):
            raise SetupError(f"{key}: missing key `reason`, `note` or `label`")
        if table.approvers and self.verdict != "ask":
            raise SetupError(f'{key}.approvers: it needs verdict = "ask"')
        if table.label and self.verdict == "block":
            raise SetupError(f"{key}.label: a blocked event adds no label, so leave out `reason`")
        if table.mode == "shadow" and not self.verdict:
            raise SetupError(f"{key}.mode: a shadow only records its verdict, so give a `reason`")

    def _check_hook(self, key: str, entry: Entry) -> None:
        hook = self.table.hook
        known = [*HOOKS, *entry.custom_hooks]
        if hook not in known:
            raise SetupError(f"{key}.hook: {unknown('hook', hook, known)}")
        if hook not in entry.hooks(known):
            raise SetupError(f"{key}.hook: add {hook} to the hooks of this plugin's entry")
        if self.verdict and self.verdict not in entry.verdicts.get(hook, ()):
            raise SetupError(f"{key}.verdict: {hook} does not allow {self.verdict}")
