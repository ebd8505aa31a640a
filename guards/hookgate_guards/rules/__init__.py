"""The `rules` guard: the operator's own conditions, in CEL."""

import math
import re
import sys
from typing import Annotated, Any, Literal

from cel_expr_python import cel  # type: ignore[import-untyped]
from cel_expr_python.ext import ext_optional, ext_strings  # type: ignore[import-untyped]
from msgspec import Meta

from hookgate import Plugin, Verdict
from hookgate.events import EVENT_TYPES, AfterToolCall, Event, MessageEvent, ToolEvent
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import SetupError, Table, Text, parse, unknown

_STRING = cel.Type.STRING
_ANY = cel.Type.DYN
_OBJECT = cel.Type.Map(_STRING, _ANY)
_EVERY_HOOK = {"payload": _OBJECT, "context": _OBJECT, "conversation_id": _STRING}
_TOOL = {
    "tool_name": _STRING,
    "tool_kind": _STRING,
    "parameters": _OBJECT,
    "command": _STRING,
    "paths": cel.Type.List(_STRING),
    "cwd": _STRING,
}
_MESSAGE = {"message": _OBJECT, "text": _STRING, "channel": _STRING}

# The library ends a string at a NUL, which would hide the rest, and refuses half an emoji.
_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
_REGEX = re.compile(r"""\.matches\(\s*[rR]?(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")\s*\)""")


class Rule(Table, frozen=True):
    """One of the operator's rules, as the config has it."""

    when: Text
    reason: Text
    verdict: Literal["block", "ask"] = "block"
    hook: str = "before_tool_call"


class Settings(Table, frozen=True):
    """The guard's `settings` table."""

    rules: Annotated[tuple[Rule, ...], Meta(min_length=1)]


class Condition:
    """A rule whose `when` is compiled. `key` is its place in the config, for errors."""

    def __init__(self, key: str, rule: Rule, entry: Entry) -> None:
        self.key = key
        self.rule = rule
        verdicts = entry.verdicts
        if rule.hook not in verdicts:
            raise SetupError(f"{key}.hook: {unknown('deciding hook', rule.hook, verdicts)}")
        if rule.hook not in entry.hooks(verdicts):
            raise SetupError(f"{key}.hook: add {rule.hook} to the hooks of this plugin's entry")
        if rule.verdict not in verdicts[rule.hook]:
            raise SetupError(f"{key}.verdict: {rule.hook} does not allow {rule.verdict}")
        environment = cel.NewEnv(
            variables=_declarations(_event_type(rule.hook, entry)),
            extensions=[ext_strings.ExtStrings(), ext_optional.ExtOptional()],
        )
        try:
            self._expression = environment.compile(rule.when)
            for call in _REGEX.findall(rule.when):  # The library compiles these only when used.
                if environment.compile(f"''{call}").eval().type() == cel.Type.ERROR:
                    raise SetupError(f"{key}.when: not a valid RE2 expression: {call[1:]}")
        except RuntimeError as error:
            problem = str(error).removeprefix("INVALID_ARGUMENT: ERROR: <input>:")
            raise SetupError(f"{key}.when: {problem.removesuffix(' [INVALID_ARGUMENT]')}") from None
        kind = self._expression.return_type()
        if kind not in (cel.Type.BOOL, _ANY):
            raise SetupError(f"{key}.when: it gives a {kind.name().lower()}, not true or false")

    def holds(self, variables: dict[str, Any]) -> bool:
        value = self._expression.eval(data=variables)
        # The library returns its errors as values, and they must not count as false.
        if value.type() == cel.Type.BOOL:
            return bool(value.value())
        problem = value.value() if value.type() == cel.Type.ERROR else "it is not true or false"
        # The library writes "CODE: cause: detail". The detail may be a value from the event, and
        # so a secret. It is shown only if the rule itself holds that text.
        code, _, rest = problem.partition(":")
        cause, _, detail = rest.partition(":")
        shown = problem if detail.strip('": ') in self.rule.when else f"{code}:{cause}"
        raise ValueError(f"{self.key}.when cannot be evaluated: {shown.strip(': ')}")


def _event_type(hook: str, entry: Entry) -> type[Event]:
    return Event if hook in entry.custom_hooks else EVENT_TYPES[hook]


def _declarations(event_type: type[Event]) -> dict[str, Any]:
    """The variables that a condition may use on events of a type, with their CEL types."""
    if issubclass(event_type, AfterToolCall):
        return _EVERY_HOOK | _TOOL | {"result": _ANY}
    if issubclass(event_type, ToolEvent):
        return _EVERY_HOOK | _TOOL
    if issubclass(event_type, MessageEvent):
        return _EVERY_HOOK | _MESSAGE
    return _EVERY_HOOK


def _variables(event: Event, event_type: type[Event]) -> dict[str, Any]:
    payload = event.payload
    variables: dict[str, Any] = {
        "payload": payload,
        "context": event.context,
        "conversation_id": event.conversation_id or "",
    }
    if event_type is not Event and isinstance(event, ToolEvent):
        variables |= {
            "tool_name": event.tool_name,
            "tool_kind": event.tool_kind,
            "parameters": event.parameters,
            "paths": event.paths,
            "cwd": event.cwd or "",
            "result": payload.get("result"),
        }
        # An unreadable command stays unbound, so that a rule about it fails.
        if event.command is not None or event.tool_kind != "shell":
            variables["command"] = event.command or ""
    elif issubclass(event_type, MessageEvent):
        message = payload["message"]
        text = message.get("text") or ""
        channel = payload.get("channel") or ""
        variables |= {"message": message, "text": text, "channel": channel}
    return {name: _for_cel(value) for name, value in variables.items()}


def _for_cel(value: Any) -> Any:
    """The nearest value that CEL can hold. Any other would make its whole object an error."""
    if isinstance(value, str):
        return value.replace("\0", "\ufffd") if value.isascii() else _NOT_TEXT.sub("\ufffd", value)
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        return math.inf if value > 0 else -math.inf
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        return float(value)
    if isinstance(value, dict):
        return {_for_cel(key): _for_cel(item) for key, item in value.items()}
    return list(map(_for_cel, value)) if isinstance(value, list) else value


def check(settings: dict[str, Any], entry: Entry) -> list[Condition]:
    rules = parse(settings, Settings).rules
    return [Condition(f"settings.rules[{n}]", rule, entry) for n, rule in enumerate(rules)]


def build(entry: Entry) -> Plugin:
    plugin = Plugin(entry.id, name="Rules")
    conditions: list[Condition] = []

    @plugin.on_settings
    def configure(settings: dict[str, Any]) -> None:
        conditions[:] = check(settings, entry)

    def apply_rules(event: Event) -> Verdict | None:
        here = [condition for condition in conditions if condition.rule.hook == event.hook]
        variables = _variables(event, _event_type(event.hook, entry)) if here else {}
        asks = []
        for condition in here:
            if condition.holds(variables):
                if condition.rule.verdict == "block":
                    return Verdict("block", condition.rule.reason)
                asks.append(condition.rule.reason)
        return Verdict("ask", "; ".join(asks)) if asks else None

    for hook in entry.hooks(entry.verdicts):
        plugin.guard(hook)(apply_rules)
    return plugin
