"""No payload and no rewrite gets an event past a guard that should have matched it."""

import pytest

from hookgate import InvalidEvent, Plugin, block
from hookgate_broker.testing import Harness
from rig import tool_call

HOOK = "before_tool_call"


def test_a_rewrite_into_another_kind_of_tool_meets_that_kinds_guards():
    plugin = Plugin("p")
    plugin.guard(HOOK, priority=1, tool_kinds="shell")(lambda event: block(event.command))
    plugin.on(HOOK)(lambda event: event.parameters.update(command=event.parameters.pop("script")))
    assert Harness(plugin).emit(HOOK, tool_call("mcp__box__exec", script="rm")).reason == "rm"


def test_odd_payloads_neither_dodge_a_custom_hooks_guard_nor_break_its_schema():
    plugin = Plugin("p")
    plugin.guard("pay", match=["USD", "840"])(lambda event: block("seen"))
    definitions = {"pay": {"properties": {"amount": {"multipleOf": 0.03}}}}
    schema = {"$ref": "#/definitions/pay", "definitions": definitions}
    hook = {"schema": schema, "verdicts": ["block"], "match": "currency"}
    gate = Harness(plugin, config={"hooks": {"pay": hook}})
    for currency in (["USD"], {"code": "USD"}, 840):
        assert gate.emit("pay", {"currency": currency}).reason == "seen"
    for payload in (b"[]", {"conversationId": {}}, {"amount": 10**400}):
        with pytest.raises(InvalidEvent):
            gate.emit("pay", payload)
