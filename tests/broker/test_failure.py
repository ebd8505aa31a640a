"""What happens when a plugin gives no verdict."""

import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from raw import NO_OPINION, RawPlugin
from rig import tool_call, wait_until

HOOK = "before_tool_call"
FAULTY = """
@plugin.{kind}("before_tool_call", priority=1)
async def faulty(event):
    fault = event.tool_name
    note(fault)
    if fault in ("timeout", "error", "crash") and "{kind}" == "on":
        event.parameters["edit"] = 1
    if fault == "timeout":
        await asyncio.sleep(100)
    elif fault == "error":
        raise ValueError("payload text")
    elif fault == "crash":
        os._exit(1)
    elif fault == "invalid_reply":
        event.payload["payload text"] = 1
"""
PASSES = '@plugin.on("before_tool_call")\nasync def passes(event): note(event.tool_name)'
BLOCKS = '@plugin.guard("before_tool_call")\nasync def blocks(event): return block("policy")'


@pytest.fixture
def threads():
    with ThreadPoolExecutor(16) as threads:
        yield threads


@pytest.mark.parametrize("kind", ["on", "guard"])
@pytest.mark.parametrize("policy", ["block", "skip"])
def test_each_policy_against_each_kind_of_failure(rig, policy, kind):
    rig.serve(
        f'[limits]\nplugin_bytes = 1000\n[plugins.p]\non_failure = "{policy}"\ntimeout = 1',
        wait="listening",
    )
    gate, outcomes = rig.client(), {}

    def emit(fault, **parameters):
        decision = gate.emit(HOOK, tool_call(fault, **parameters))
        [step] = decision.trace
        outcomes[fault] = step.failure
        assert not decision.rewritten
        if policy == "skip":
            assert (decision.outcome, decision.failure) == ("pass", None)
        else:
            assert (decision.outcome, decision.plugin) == ("block", "p")
            assert decision.failure == step.failure
            assert "'p'" in decision.reason
        assert "payload text" not in decision.reason + step.reason

    emit("never registered")
    rig.service(rig.plugin("p", FAULTY.format(kind=kind)))
    for fault in ("timeout", "error", "invalid_reply"):
        emit(fault)
    emit("overloaded", text="x" * 1000)
    assert gate.emit(HOOK, tool_call("fine")).trace[0].result == "no_opinion"
    emit("crash")
    emit("dead")
    assert outcomes == {
        "never registered": "unavailable",
        "timeout": "timeout",
        "error": "error",
        "invalid_reply": "invalid_reply",
        "overloaded": "overloaded",
        "crash": "unavailable",
        "dead": "unavailable",
    }
    log = rig.brokers[0].log
    assert "plugin 'p' did not answer" in log
    assert "ValueError: payload text" in log


def test_a_late_or_repeated_reply_is_dropped_and_only_its_call_fails(open_rig, threads):
    gate = open_rig.client()
    with RawPlugin(open_rig.address, "p", timeout_ms=4000) as plugin:
        first = threads.submit(gate.emit, HOOK, tool_call(), timeout=1)
        late = plugin.call()
        assert 0 < late.timeout_ms <= 1000
        assert first.result().failure == "timeout"
        second = threads.submit(gate.emit, HOOK, tool_call())
        call = plugin.call()
        assert plugin.cancelled == [late.id]
        plugin.reply(late, verdict=NO_OPINION)
        plugin.reply(call, verdict="VERDICT_BLOCK", reason="mine")
        plugin.reply(call, verdict=NO_OPINION)
        assert (second.result().reason, second.result().failure) == ("mine", None)


def test_a_slow_skippable_plugin_cannot_get_a_guard_left_out(rig):
    rig.serve(
        '[broker]\nevent_timeout = 0.5\n[plugins.slow]\non_failure = "skip"\n[plugins.guard]',
        wait="listening",
    )
    with RawPlugin(rig.address, "slow", priority=1), RawPlugin(rig.address, "guard"):
        decision = rig.client().emit(HOOK, tool_call())
    assert (decision.outcome, decision.plugin, decision.failure) == ("block", "guard", "timeout")


def test_the_operator_overrides_priority_and_timeout_and_status_shows_what_holds(rig):
    rig.serve("[plugins.a]\npriority = -3\ntimeout = 0.25\n[plugins.b]", wait="listening")
    with (
        RawPlugin(rig.address, "a", priority=9, timeout_ms=7000),
        RawPlugin(rig.address, "b", timeout_ms=60_000),
    ):
        handlers = rig.status()["hooks"][0]["handlers"]
    assert [(h["plugin"], h["priority"], h["timeout"]) for h in handlers] == [
        ("b", 0, 10),
        ("a", -3, 0.25),
    ]
    rig.brokers[0].wait_for("h asks for 60 s")


def test_a_required_plugin_holds_events_until_it_registers_and_then_judges_them(rig, threads):
    rig.serve("[plugins.p]\ntimeout = 60\n[broker]\nevent_timeout = 60", wait="listening")
    waiting = threads.submit(rig.client().emit, HOOK, tool_call())
    wait_until(lambda: rig.status()["events_in_flight"])
    rig.service(rig.plugin("p", BLOCKS))
    assert (waiting.result().reason, waiting.result().failure) == ("policy", None)


@pytest.mark.parametrize(
    ("hooks", "waits"),
    [
        ("", ["before_tool_call", "message_sending"]),
        ('hooks = ["message_sending"]', ["message_sending"]),
    ],
)
def test_a_guard_that_fails_to_load_blocks_the_hooks_of_its_entry(rig, hooks, waits):
    rig.write("p.py", "import no_such_module")
    rig.serve(f'[plugins.p]\nscript = "p.py"\ntimeout = 0.1\n{hooks}', wait="listening")
    payload = tool_call(conversation="c") | {"message": {}}
    decisions = {
        hook: rig.client().emit(hook, payload)
        for hook in ("before_tool_call", "message_sending", "session_start")
    }
    assert [hook for hook, d in decisions.items() if d.failure == "unavailable"] == waits
    assert decisions["session_start"].trace == []


def test_a_quick_restart_goes_unnoticed_and_handlers_do_not_pile_up(rig, threads):
    rig.serve("[broker]\ntimeout = 60\nevent_timeout = 60\n[plugins.p]", wait="listening")
    script, gate = rig.plugin("p", PASSES), rig.client()
    for _ in range(2):
        rig.service(script).kill()
        wait_until(lambda: rig.status("p")["state"] == "absent")
    waiting = threads.submit(gate.emit, HOOK, tool_call())
    wait_until(lambda: rig.status()["events_in_flight"])
    rig.service(script)
    assert [step.result for step in waiting.result().trace] == ["no_opinion"]


def test_calls_in_flight_fail_at_once_when_the_plugin_dies(rig, threads):
    rig.serve("[broker]\ntimeout = 600\nevent_timeout = 600\n[plugins.p]", wait="listening")
    with RawPlugin(rig.address, "p") as plugin:
        waiting = threads.submit(rig.client().emit, HOOK, tool_call())
        plugin.call()
    assert waiting.result(timeout=30).failure == "unavailable"


@pytest.mark.parametrize(
    ("config", "stop", "outcome"),
    [
        ("[plugins.p]", signal.SIGTERM, "block"),
        (None, signal.SIGKILL, "block"),
        (None, signal.SIGTERM, "pass"),
    ],
)
def test_only_a_clean_shutdown_without_a_config_leaves_the_table(rig, config, stop, outcome):
    broker = rig.serve(config, wait="listening")
    assert ("for development only" in broker.log) == (config is None)
    plugin = rig.service(rig.plugin("p", BLOCKS))
    plugin.send_signal(stop)
    assert plugin.wait() == (0 if stop == signal.SIGTERM else -stop)
    broker.wait_for("disconnected")
    decision = rig.client().emit(HOOK, tool_call(), timeout=1)
    assert (decision.outcome, decision.failure) == (
        outcome,
        "unavailable" if outcome == "block" else None,
    )


def test_an_event_keeps_the_table_that_it_arrived_to(open_rig, threads):
    gate = open_rig.client()
    with RawPlugin(open_rig.address, "first", priority=1, timeout_ms=10_000) as first:
        waiting = threads.submit(gate.emit, HOOK, tool_call())
        call = first.call()
        with RawPlugin(open_rig.address, "newcomer"):  # Registration does not wait for the event.
            first.reply(call, verdict=NO_OPINION)
            assert [step.plugin for step in waiting.result().trace] == ["first"]


def refusal(rig, id, body):
    result = rig.run(sys.executable, rig.plugin(id, body))
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr


def test_a_plugin_that_the_config_does_not_name_exits_with_the_reason(rig):
    rig.serve("[plugins.audit]", wait="listening")
    assert "unknown plugin 'audi'; did you mean 'audit'?" in refusal(rig, "audi", PASSES)


@pytest.mark.parametrize(
    ("id", "body", "message"),
    [
        ("p", PASSES.replace("tool_call", "toolcall"), "did you mean 'before_tool_call'?"),
        ("p", "", "it has no handlers"),
        ("p q", PASSES, "cannot be a plugin's id"),
        ("p", 'plugin.guard("session_end")(print)', "a guard can stop nothing"),
        ("p", 'plugin.on("session_end", match="x")(print)', "no field to match"),
        ("p", 'plugin.on("after_tool_call", tool_kinds="shel")(print)', "did you mean 'shell'?"),
    ],
)
def test_a_plugin_that_could_never_run_exits_with_the_reason(open_rig, id, body, message):
    assert message in refusal(open_rig, id, body)


@pytest.mark.parametrize("config", [None, "[plugins.p]"])
def test_a_duplicate_id_is_refused_and_the_first_plugin_goes_on(rig, config):
    rig.serve(config, wait="listening")
    rig.service(rig.plugin("p", BLOCKS))
    result = rig.run(sys.executable, rig.plugin("p", PASSES, name="other.py"))
    assert (result.returncode, "duplicate plugin id" in result.stderr) == (1, True)
    assert rig.client().emit(HOOK, tool_call()).reason == "policy"


def test_a_plugin_that_stops_answering_fails_fast_and_is_back_when_it_recovers(rig):
    rig.serve("[broker]\nhang_timeout = 100\n[plugins.p]\ntimeout = 1", wait="listening")
    plugin, gate = rig.service(rig.plugin("p", PASSES)), rig.client()
    assert gate.emit(HOOK, tool_call("before")).proceed
    plugin.send_signal(signal.SIGSTOP)
    assert gate.emit(HOOK, tool_call("expired")).failure == "timeout"
    wait_until(lambda: rig.status("p")["state"] == "unresponsive")
    decision = gate.emit(HOOK, tool_call("never sent"))
    assert (decision.failure, decision.reason) == (
        "unavailable",
        "plugin 'p' has stopped answering",
    )
    plugin.send_signal(signal.SIGCONT)
    wait_until(lambda: gate.emit(HOOK, tool_call("after")).proceed)
    assert set(rig.notes()) == {"before", "after"}


def test_inputs_that_time_out_do_not_take_a_plugin_out_of_service(rig, threads):
    rig.serve("[plugins.p]\ntimeout = 2", wait="listening")
    rig.service(rig.plugin("p", FAULTY.format(kind="guard")))
    gate = rig.client()

    def poison(count):
        return {
            d.reason
            for d in threads.map(lambda _: gate.emit(HOOK, tool_call("timeout")), range(count))
        }

    assert poison(5) == {"plugin 'p' did not answer within 2 s"}
    assert gate.emit(HOOK, tool_call("fine")).proceed
    assert poison(16) == {"plugin 'p' did not answer within 2 s"}
    assert gate.emit(HOOK, tool_call("fine")).proceed
