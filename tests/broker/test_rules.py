"""The rules of the chain, with every plugin in a process of its own."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from hookgate import InvalidEvent
from rig import tool_call, wait_until

# Each handler runs the statement that the event's context has for it, and notes what it saw.
PUPPET = """
def puppet(name):
    def handler(event, decision=None):
        seen = event.payload.get("parameters", event.payload.get("message"))
        outcome = decision.outcome if decision is not None else None
        note(json.dumps([event.conversation_id, name, seen, outcome]))
        scope = {**globals(), "event": event, "p": seen}
        exec(event.context.get(name, ""), scope)
        return scope.get("verdict")
    handler.__name__ = name
    return handler

def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.005)
"""
PLUGINS = {
    "a": """
plugin.guard("before_tool_call", priority=10)(puppet("a_guard"))
plugin.on("before_tool_call")(puppet("a_z"))
plugin.on("before_tool_call")(puppet("a_y"))
plugin.on("message_received", priority=1)(puppet("a_received"))
plugin.on("message_sending", match=["tele*"])(puppet("a_sending"))
plugin.on("session_start", priority=-1)(puppet("a_start"))
plugin.on("pay", match="EUR")(puppet("a_pay"))
""",
    "b": """
plugin.guard("before_tool_call", priority=10)(puppet("b_guard"))
plugin.on("before_tool_call")(puppet("b_on"))
plugin.on("before_tool_call", priority=10)(puppet("b_first"))
plugin.on("before_tool_call", match=["web_*", "fetch"])(puppet("b_web"))
plugin.on("message_received")(puppet("b_received"))
plugin.on("session_start")(puppet("b_start"))
""",
    "c": """
plugin.on("before_tool_call", priority=-5)(puppet("c_last"))
plugin.observe("before_tool_call")(puppet("c_observer"))
plugin.observe("message_sending")(puppet("c_observer"))
""",
}
CONFIG = """
[plugins.a]
[plugins.b]
[plugins.c]
[hooks.pay]
schema = { required = ["amount"], properties = { amount = { type = "integer" } } }
rewritable = "amount"
verdicts = ["block", "ask"]
match = "currency"
"""
ORDER = ["b_first", "a_guard", "b_guard", "a_z", "a_y", "b_on", "c_last"]


@pytest.fixture(scope="module")
def gate(shared_rig):
    shared_rig.serve(CONFIG, wait="listening")
    for name in reversed(PLUGINS):  # Connection order must not matter.
        shared_rig.service(shared_rig.plugin(name, PUPPET + PLUGINS[name]))
    return shared_rig.client()


class Event:
    def __init__(self, rig, gate):
        self.rig, self.gate, self.id = rig, gate, uuid.uuid4().hex

    def emit(self, hook="before_tool_call", payload=None, **script):
        payload = tool_call(x=1) if payload is None else payload
        return self.gate.emit(hook, payload | {"conversationId": self.id, "context": script})

    def calls(self, observed=False):
        notes = [json.loads(line) for line in self.rig.notes() if self.id in line]
        return [note[1:] for note in notes if bool(note[3]) == observed]

    def called(self):
        return [name for name, *_ in self.calls()]


@pytest.fixture
def event(shared_rig, gate):
    return Event(shared_rig, gate)


def test_order_is_priority_then_on_before_guards_then_plugin_id_then_registration(event):
    decision = event.emit()
    assert (decision.outcome, decision.plugin, decision.failure) == ("pass", None, None)
    assert [step.handler for step in decision.trace] == ORDER
    assert event.called() in (ORDER, [ORDER[0], "b_guard", "a_guard", *ORDER[3:]])
    assert all(step.microseconds > 0 and step.result == "no_opinion" for step in decision.trace)


def test_guards_are_asked_together_and_heard_in_name_order(event):
    decision = event.emit(
        a_guard=f"wait_for('{event.id}'); time.sleep(0.05); verdict = block('a says no')",
        b_guard=f"open('{event.id}', 'w').close(); verdict = block('b says no')",
    )
    assert (decision.plugin, decision.reason, decision.failure) == ("a", "a says no", None)


def test_a_block_does_not_wait_for_a_later_guard(event):
    decision = event.emit(a_guard="verdict = block()", b_guard=f"wait_for('{event.id}')")
    event.rig.write(event.id, "")
    assert [step.result for step in decision.trace[1:3]] == ["block", "not_awaited"]


@pytest.mark.parametrize("verdict", ["block()", "cancel()", "{'block': True}", "{'cancel': True}"])
def test_a_terminal_verdict_is_final_and_later_handlers_never_get_the_event(event, verdict):
    decision = event.emit(a_z=f"verdict = {verdict}", c_last="verdict = {'block': False}")
    assert (decision.outcome, decision.proceed, decision.plugin) == ("block", False, "a")
    assert [step.result for step in decision.trace[3:]] == ["block", *["not_reached"] * 3]
    assert event.called()[-1] == "a_z"


def test_the_false_forms_are_no_opinion_and_allow_nothing(event):
    decision = event.emit(
        a_z="verdict = {'block': False}",
        a_y="verdict = {'cancel': False}",
        c_last="verdict = block()",
    )
    assert decision.plugin == "c"


def test_an_answer_is_terminal_and_carries_its_result(event):
    payload = {"message": {"text": "ping"}}
    decision = event.emit(
        "message_received", payload, a_received="verdict = answer({'text': 'pong'})"
    )
    assert (decision.outcome, decision.answer, decision.proceed) == (
        "answer",
        {"text": "pong"},
        False,
    )
    assert event.called() == ["a_received"]


def test_rewrites_chain_and_nested_edits_and_removals_count(event):
    decision = event.emit(
        payload=tool_call(x=1, deep={"list": [{"token": "s"}]}),
        a_z="p['deep']['list'][0]['token'] = '***'",
        b_on="del p['x']",
        c_last="event.parameters = {**p, 'keys': sorted(p)}",
    )
    assert decision.rewritten
    assert decision.payload["parameters"] == {
        "deep": {"list": [{"token": "***"}]},
        "keys": ["deep"],
    }


def test_a_payload_that_nobody_rewrote_comes_back_byte_for_byte(gate):
    data = b'{ "toolName" : "t",\n"parameters":{"n":1.50,"e":"\\u00e9"}, "other":[ ] }'
    decision = gate.emit("before_tool_call", data)
    assert (decision.proceed, decision.rewritten, decision.payload_bytes) == (True, False, data)


def test_awkward_values_survive_a_rewrite_of_their_neighbour(event):
    values = {
        "int": 3,
        "big": 2**53 + 1,
        "huge": 10**30,
        "float": 3.0,
        "half": "x\ud83d",
        "zh": "机密",
    }
    decision = event.emit(payload=tool_call(**values) | {"unknown": values}, a_z="p['new'] = 1")
    assert repr(decision.payload["parameters"]) == repr(values | {"new": 1})
    assert repr(decision.payload["unknown"]) == repr(values)


def test_a_low_priority_rewrite_cannot_slip_past_a_high_priority_guard(event):
    decision = event.emit(
        b_guard="verdict = block() if 'evil' in p else None", c_last="p['evil'] = 1"
    )
    assert (decision.outcome, decision.plugin) == ("block", "b")
    assert decision.trace[-1].second_look
    assert event.called().count("a_z") == 1


def test_a_rewrite_before_the_guards_needs_no_second_look(event):
    assert event.emit(b_first="p['y'] = 2").rewritten
    assert sorted(event.called()) == sorted(ORDER)


def test_a_second_verdict_replaces_the_first(event):
    assert event.emit(a_guard="verdict = ask() if 'x' in p else None", c_last="del p['x']").proceed


def test_asks_add_up_and_are_never_a_pass(event):
    decision = event.emit(a_guard="verdict = ask('one')", b_on="p['y'] = 2; verdict = ask('two')")
    assert (decision.outcome, decision.proceed, decision.reason) == ("ask", False, "one; two")
    assert decision.asks == [("a", "one", None, ()), ("b", "two", None, ())]
    assert decision.payload["parameters"] == {"x": 1, "y": 2}


def test_a_later_block_beats_an_ask(event):
    decision = event.emit(a_guard="verdict = ask('one')", c_last="verdict = block('no')")
    assert (decision.outcome, decision.reason, decision.asks) == ("block", "no", [])


@pytest.mark.parametrize(
    "script",
    [
        {"a_guard": "p['y'] = 2"},
        {"a_z": "event.tool_name = 'other'"},
        {"a_z": "event.parameters = 'text'"},
        {"a_z": "verdict = answer(1)"},
    ],
)
def test_going_beyond_what_a_handler_may_do_is_an_invalid_reply(event, script):
    decision = event.emit(**script)
    assert (decision.outcome, decision.failure, decision.rewritten) == (
        "block",
        "invalid_reply",
        False,
    )


@pytest.mark.parametrize(
    ("tool", "called"), [("web_search", True), ("fetch", True), ("fetch2", False)]
)
def test_a_handler_that_does_not_match_is_not_called(event, tool, called):
    event.emit(payload=tool_call(tool))
    assert ("b_web" in event.called()) == called


def test_observers_get_blocks_and_the_final_payload_off_the_hosts_path(event):
    event.emit(
        "message_sending",
        {"message": {"text": "a"}, "channel": "telegram"},
        a_sending="event.message.text = 'b'; verdict = cancel()",
        c_observer=f"wait_for('{event.id}')",
    )
    event.rig.write(event.id, "")
    assert wait_until(lambda: event.calls(observed=True)) == [
        ["c_observer", {"text": "b"}, "block"]
    ]


def test_a_notification_waits_for_its_handlers_but_nothing_stops_it(event):
    decision = event.emit("session_start", {}, b_start="verdict = block()", a_start="1 / 0")
    assert decision.proceed
    assert event.called() == ["b_start", "a_start"]
    assert [step.failure for step in decision.trace] == ["invalid_reply", "error"]


def test_a_custom_hook_has_a_schema_a_match_field_and_a_rewritable_one(event):
    cap = "event.payload['amount'] = 100; verdict = ask()"
    decision = event.emit("pay", {"amount": 500, "currency": "EUR"}, a_pay=cap)
    assert (decision.outcome, decision.payload["amount"]) == ("ask", 100)
    assert event.emit("pay", {"amount": 500, "currency": "USD"}, a_pay=cap).proceed
    with pytest.raises(InvalidEvent, match=r"payload\.amount must be integer"):
        event.emit("pay", {"amount": "5"})


def test_one_slow_event_never_delays_another(event, shared_rig, gate):
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(event.emit, a_z=f"wait_for('{event.id}')")
        wait_until(lambda: "a_z" in event.called())
        assert Event(shared_rig, gate).emit().proceed
        assert not slow.done()
        shared_rig.write(event.id, "")
        assert slow.result().proceed


@pytest.mark.parametrize(
    ("hook", "payload", "message"),
    [
        ("before_tool_cal", b"{}", "did you mean 'before_tool_call'"),
        ("before_tool_call", b'{"toolName": ', "not valid JSON"),
        ("before_tool_call", b"[]", "payload must be object"),
        ("before_tool_call", b'{"parameters":{}}', "must contain.*toolName"),
        ("before_tool_call", b'{"toolName":1,"parameters":{}}', "toolName must be string"),
        ("message_sending", b'{"message":{"text":1}}', "message.text must be string"),
        ("before_tool_call", b'{"toolName":"t","parameters":{"c":1,"c":2}}', "duplicate key 'c'"),
        ("before_tool_call", b"[" * 201 + b"]" * 201, "limits.depth"),
        ("before_tool_call", {"toolName": "t", "parameters": {"x": "x" * 2**24}}, "payload_bytes"),
        ("before_tool_call", {"toolName": "t", "parameters": {"x": object()}}, "written as JSON"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_event_is_named_and_harms_no_other(event, gate, hook, payload, message):
    with ThreadPoolExecutor() as threads:
        other = threads.submit(event.emit, b_first=f"wait_for('{event.id}')")
        wait_until(event.called)
        with pytest.raises(InvalidEvent, match=message):
            gate.emit(hook, payload)
        event.rig.write(event.id, "")
        assert other.result().proceed
