"""What the broker and the guards derive from the table of hooks."""

import pytest

from hookgate import InvalidEvent, events
from hookgate._protocol.hooks import HOOKS, HookSpec
from hookgate.v1 import plugin_pb2
from hookgate_broker import preflight
from hookgate_broker.chain import hooks
from hookgate_broker.chain.handlers import Handler
from hookgate_broker.chain.limits import Limits
from hookgate_broker.chain.replies import Failed
from hookgate_broker.chain.run import Run
from hookgate_broker.config.load import from_tables
from hookgate_broker.errors import ConfigError
from hookgate_broker.lifecycle import builtin_guards
from hookgate_broker.plugins import subscriptions
from hookgate_guards._base.entry import Entry


class Retry(events.Event):
    """An event of a later release."""

    attempt: int
    final: bool
    delay: float | None


@pytest.fixture
def retry(monkeypatch):
    """Builds in the hook `retry`, as a later release would."""
    spec = HookSpec("Retry", on_failure="skip", verdicts=("block",))
    monkeypatch.setitem(HOOKS, "retry", spec)
    monkeypatch.setitem(events.EVENT_TYPES, "retry", Retry)
    monkeypatch.setitem(hooks.BUILT_IN, "retry", hooks._built_in("retry", spec))
    return hooks.BUILT_IN["retry"]


def test_a_payload_may_hold_numbers_and_booleans(retry):
    retry.validate({"attempt": 2, "final": False, "delay": 0.5})
    retry.validate({"attempt": 2, "final": True, "delay": None})
    for key, value in ("attempt", 1.5), ("attempt", True), ("final", 0), ("delay", "1"):
        with pytest.raises(InvalidEvent, match=f"payload.{key} must be"):
            retry.validate({"attempt": 2, "final": False} | {key: value})


def test_the_hook_says_what_a_failure_does(retry):
    for hook, outcome in (retry, "pass"), (hooks.BUILT_IN["before_tool_call"], "block"):
        run = Run(hook, ((Handler("p", "h", "guard"),),), b"{}", Limits())
        [(handler, step)] = run.advance()
        run.take(handler, step, b"{}", Failed("timeout", "timed out"))
        run.advance()
        assert run.outcome == outcome


def test_the_guards_know_a_new_hook(retry):
    assert Entry("rules").verdicts["retry"] == {"block"}


def test_a_declared_hook_keeps_its_definition_when_its_name_is_built_in(retry):
    tables = {"hooks": {"retry": {"verdicts": ["ask"]}}, "plugins": {"p": {"builtin": "shell"}}}
    loaded = from_tables(tables)
    hook = loaded.hooks["retry"]
    hook.validate({"attempt": "the first"})
    assert (hook.verdicts, hook.on_failure) == ({"ask"}, "block")
    for_guard = builtin_guards.tables("p", loaded)
    assert Entry("p", tables=for_guard).verdicts["retry"] == {"ask"}
    [warning] = preflight.check(loaded, [])
    assert "hooks.retry: hookgate now has a hook of this name" in warning


def test_only_the_names_that_no_stored_config_can_hold_are_reserved():
    reserved = [name for name, spec in HOOKS.items() if spec.reserved]
    assert len(reserved) == 8  # The hooks of the first release.
    for name in reserved:
        with pytest.raises(ConfigError, match="this hook is built in"):
            from_tables({"hooks": {name: {}}})


def test_an_entry_with_no_list_is_required_on_a_new_hook_only_once_it_subscribes(
    retry, monkeypatch
):
    strict = hooks._built_in("retry", HookSpec("Retry", on_failure="block", verdicts=("block",)))
    monkeypatch.setitem(hooks.BUILT_IN, "retry", strict)
    config = from_tables({"plugins": {"p": {}}})
    entry = config.plugins["p"]

    def awaited(registration):
        handlers = subscriptions.handlers("p", registration, entry, config)
        return {hook for hook, handler in handlers if handler.is_placeholder}

    first_release = {"before_tool_call", "after_tool_call", "message_received", "message_sending"}
    assert awaited(None) == first_release
    register = plugin_pb2.Register(id="p")
    register.subscriptions.add(hook="retry", handler="h", kind=plugin_pb2.KIND_GUARD)
    assert awaited(subscriptions.Registration(register, "outdated")) == first_release | {"retry"}
    [warning] = subscriptions.warnings(register, entry, config)
    assert "events on retry pass until it connects" in warning
