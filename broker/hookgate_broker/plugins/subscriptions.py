"""Checks what a plugin asks for, and lays the operator's config over it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from hookgate._protocol import wire
from hookgate.typos import unknown
from hookgate.v1 import plugin_pb2
from hookgate_broker.chain.handlers import Handler
from hookgate_broker.config.model import NAME, NAME_RULE, Config, PluginTable
from hookgate_broker.errors import Refusal
from hookgate_broker.plugins import globs
from hookgate_broker.plugins.warnings import MAX_WARNINGS
from hookgate_hosts.tools import describe

_KINDS = wire.words(plugin_pb2.Kind)
_MAX_SUBSCRIPTIONS = 1000
_MAX_REGISTER_BYTES = 256 << 10
_MAX_TEXT = 200


class Registration(NamedTuple):
    """What a process subscribed to, and the `restart_key` that its entry had at that time."""

    register: plugin_pb2.Register
    restart_key: str


def check(register: plugin_pb2.Register, entry: PluginTable, config: Config) -> None:
    """Refuses a registration that could look ready and never run."""
    if not NAME.fullmatch(register.id):
        raise _invalid(f"{register.id!r:.80} cannot be a plugin's id: {NAME_RULE}")
    if not register.subscriptions:
        raise _invalid("it has no handlers")
    if (
        len(register.subscriptions) > _MAX_SUBSCRIPTIONS
        or register.ByteSize() > _MAX_REGISTER_BYTES
    ):
        raise _invalid(f"it has over {_MAX_SUBSCRIPTIONS} handlers, or over 256 KiB of them")
    if max(len(register.name), len(register.version)) > _MAX_TEXT:
        raise _invalid(f"its name or its version is over {_MAX_TEXT} characters")
    seen = set()
    for subscription in register.subscriptions:
        _check(subscription, entry, config)
        name = subscription.handler
        hook = subscription.hook
        if (hook, name) in seen:
            raise _invalid(f"it has two handlers named {name!r} on {hook}")
        seen.add((hook, name))
        for mistake in globs.mistakes(subscription.match, config.hooks[hook]):
            if mistake.certain:
                raise _invalid(f"{_label(subscription)}: {mistake.text}")


def warnings(register: plugin_pb2.Register, entry: PluginTable, config: Config) -> list[str]:
    """What is probably, but not certainly, a mistake in a registration."""
    found = []
    for subscription in register.subscriptions:
        name = _label(subscription)
        asked = subscription.timeout_ms / 1000
        if (
            not entry.timeout
            and asked > config.broker.event_timeout
            and subscription.kind != plugin_pb2.KIND_OBSERVE
        ):
            found.append(
                f"{name} asks for {asked:g} s, but broker.event_timeout ends every event after "
                f"{config.broker.event_timeout:g} s"
            )
        if subscription.hook in config.hooks:  # A reload may have removed a custom hook.
            for mistake in globs.mistakes(subscription.match, config.hooks[subscription.hook]):
                found.append(f"{name}: {mistake.text}")
    subscribed = {subscription.hook for subscription in register.subscriptions}
    for hook in sorted(set(entry.hooks or ()) - subscribed):
        found.append(f"its entry lists {hook}, but it has no handler there")
    if not entry.hooks and not config.open_registration:
        for hook in _unprotected_at_start(register, config):
            found.append(f"events on {hook} pass until it connects: list its hooks in its entry")
    return found[:MAX_WARNINGS]


def _unprotected_at_start(register: plugin_pb2.Register, config: Config) -> list[str]:
    """The hooks that a plugin guards, but is not required on unless its entry lists them."""
    deciding = {s.hook for s in register.subscriptions if s.kind != plugin_pb2.KIND_OBSERVE}
    return [
        name
        for name, hook in config.hooks.items()
        if name in deciding and hook.is_opt_in and hook.on_failure == "block"
    ]


def case_warning(register: plugin_pb2.Register, handler: Handler, subject: str) -> str:
    """For an event that a handler's globs missed only because of upper and lower case."""
    labels = {key(subscription): _label(subscription) for subscription in register.subscriptions}
    name = labels.get(handler.key, handler.name)
    return f"{name} was not called for {subject!r:.80}, because globs are case-sensitive"


def _label(subscription: plugin_pb2.Subscription) -> str:
    """A handler's name, and where its author can find it."""
    if subscription.source:
        return f"{subscription.handler} ({subscription.source[-_MAX_TEXT:]})"
    return subscription.handler


def _check(subscription: plugin_pb2.Subscription, entry: PluginTable, config: Config) -> None:
    name = _label(subscription)
    hook = config.hooks.get(subscription.hook)
    if not 0 < len(subscription.handler) <= _MAX_TEXT:
        raise _invalid(f"each handler needs a name of 1 to {_MAX_TEXT} characters")
    if hook is None:
        raise _invalid(f"{name}: {unknown('hook', subscription.hook, config.hooks)}")
    if entry.hooks and hook.name not in entry.hooks:
        raise Refusal("PERMISSION_DENIED", f"{name}: {hook.name} is not in the hooks of its entry")
    if subscription.kind not in _KINDS:
        raise _invalid(f"{name}: its kind must be on, guard or observe")
    if subscription.kind == plugin_pb2.KIND_GUARD and not hook.verdicts & {"block", "ask"}:
        raise _invalid(f"{name}: a guard can stop nothing on {hook.name}; use on or observe")
    if subscription.match and not hook.match:
        raise _invalid(f"{name}: {hook.name} has no field to match")
    if subscription.tool_kinds and not hook.has_tool:
        raise _invalid(f"{name}: {hook.name} has no tool kinds")
    for kind in subscription.tool_kinds:
        if kind not in describe.KINDS:
            raise _invalid(f"{name}: {unknown('tool kind', kind, describe.KINDS)}")


def _invalid(message: str) -> Refusal:
    return Refusal("INVALID_ARGUMENT", message)


def key(subscription: plugin_pb2.Subscription) -> str:
    """Equal for the same handler in any of its plugin's replicas."""
    return f"{subscription.hook} {subscription.kind} {subscription.handler}"


def timeout(subscription: plugin_pb2.Subscription, entry: PluginTable, config: Config) -> float:
    """No handler that a host waits for has longer than the whole event."""
    seconds = entry.timeout or subscription.timeout_ms / 1000 or config.broker.timeout
    if subscription.kind == plugin_pb2.KIND_OBSERVE:
        return seconds
    return min(seconds, config.broker.event_timeout)


def handlers(
    plugin_id: str, registration: Registration | None, entry: PluginTable, config: Config
) -> Iterator[tuple[str, Handler]]:
    """A plugin's handlers, each with its hook's name.

    A placeholder stands on each hook where the plugin has yet to register:

    1. on all its hooks, until its first process has registered;
    2. on all its hooks after a reload that needs a new process, whose handlers may match more;
    3. on the hook of each subscription that the config no longer allows.
    """
    subscriptions = registration.register.subscriptions if registration else []
    awaited: set[str] = set()
    if registration is None or registration.restart_key != entry.restart_key:
        awaited.update(entry.hooks or _default_hooks(subscriptions, config))
    for subscription in subscriptions:
        try:
            _check(subscription, entry, config)
        except Refusal:
            if subscription.hook in (entry.hooks or config.hooks):
                awaited.add(subscription.hook)
        else:
            yield subscription.hook, _handler(plugin_id, subscription, entry, config)
    if entry.mode == "shadow" or entry.builtin == "notify":
        return  # It decides nothing, so no event waits for it.
    for hook in awaited:
        nameless = plugin_pb2.Subscription(hook=hook, kind=plugin_pb2.KIND_GUARD)
        yield hook, replace(_handler(plugin_id, nameless, entry, config), is_placeholder=True)


def _default_hooks(subscriptions: Iterable[plugin_pb2.Subscription], config: Config) -> list[str]:
    """Where an entry with no `hooks` list is required. A release that adds a hook adds no more."""
    subscribed = {subscription.hook for subscription in subscriptions}
    return [
        name
        for name, hook in config.hooks.items()
        if hook.verdicts and (name in subscribed or not hook.is_opt_in)
    ]


def _handler(
    plugin_id: str, subscription: plugin_pb2.Subscription, entry: PluginTable, config: Config
) -> Handler:
    is_lone_shadow = subscription.shadow and plugin_id not in config.wholly_enforced
    return Handler(
        plugin=plugin_id,
        name=subscription.handler,
        kind=_KINDS[subscription.kind],
        priority=subscription.priority if entry.priority is None else entry.priority,
        timeout=timeout(subscription, entry, config),
        on_failure=entry.on_failure,
        shadow=entry.mode == "shadow" or is_lone_shadow,
        match=tuple(subscription.match),
        tool_kinds=tuple(subscription.tool_kinds),
        key=key(subscription),
        reads_labels=subscription.reads_labels,
    )
