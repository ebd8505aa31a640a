"""Handlers, run by the unit-test harness."""

import asyncio
import contextvars
import functools
import importlib.util
import sys
import threading

import pytest

from hookgate import Plugin, ask, block
from hookgate_broker.testing import Harness
from rig import Load, missing, tool_call, wait_until

HOOK = "before_tool_call"


def decide(handler, config=None, **options):
    plugin = Plugin("p")
    plugin.register_hook(HOOK, handler, **options)
    return Harness(plugin, config=config).emit(HOOK, tool_call(command="ls"))


@pytest.mark.parametrize(
    "returned",
    [
        True,
        False,
        0,
        "block",
        {},
        {"blok": True},
        {"block": "true"},
        {"block": 1},
        block,
        [block()],
    ],
)
def test_a_return_value_that_is_not_a_verdict_is_an_error(returned):
    assert decide(lambda event: returned).failure == "error"


@pytest.mark.parametrize(
    "error", [SystemExit, KeyboardInterrupt, asyncio.CancelledError, StopIteration]
)
def test_any_exception_is_an_error(error):
    def plain(event):
        raise error

    async def awaited(event):
        raise error

    assert decide(plain).failure == decide(awaited).failure == "error"


def test_a_misspelt_attribute_is_an_error_not_a_lost_edit():
    def handler(event):
        event.paramters = {}

    assert decide(handler).failure == "error"


def test_an_edit_that_json_cannot_hold_is_an_error():
    assert decide(lambda event: event.parameters.update(x=object())).failure == "error"


def test_a_rewrite_over_the_limit_fails_that_call():
    config = {"limits": {"payload_bytes": 100}}
    assert decide(lambda event: event.parameters.update(x="x" * 100), config).failure == "error"


def test_a_wrapped_async_handler_is_awaited():
    async def handler(reason, event):
        return block(reason)

    assert decide(lambda event: handler("wrapped", event)).reason == "wrapped"
    assert decide(functools.partial(handler, "partial")).reason == "partial"


def test_half_an_emoji_in_a_reason_is_no_failure():
    decision = decide(lambda event: {"block": True, "reason": "cut \ud83d"})
    assert (decision.reason, decision.failure) == ("cut ?", None)


def test_a_def_handler_that_blocks_stalls_nothing_else():
    plugin, both = Plugin("p"), threading.Barrier(2, timeout=4)
    for _ in range(2):
        plugin.guard(HOOK)(lambda event: {"block": both.wait() < 0})
    decision = Harness(plugin).emit(HOOK, tool_call())
    assert decision.proceed
    assert [step.handler for step in decision.trace] == ["<lambda>", "<lambda>#2"]


@pytest.mark.parametrize("waits", [False, True])
def test_each_async_call_has_its_own_task_and_context(waits):
    plugin, seen = Plugin("p"), []
    user = contextvars.ContextVar("user", default=None)

    async def handler(event):
        seen.append((user.get(), asyncio.current_task()))
        if waits:
            user.set("someone")
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0):
                    await asyncio.sleep(100)

    for _ in range(3):
        plugin.guard(HOOK)(handler)
    assert Harness(plugin).emit(HOOK, tool_call()).proceed
    assert [user for user, _ in seen] == [None] * 3
    assert len({task for _, task in seen}) == 3


def test_an_async_handler_is_cancelled_when_its_time_is_up(rig):
    body = f"""
    @plugin.on("{HOOK}", timeout=1)
    async def slow(event):
        try:
            await asyncio.sleep(100)
        except asyncio.CancelledError:
            plugin.logger.info("cancelled")
            raise
    """
    broker = rig.serve()
    plugin = rig.service(rig.plugin("p", body))
    assert rig.client().emit(HOOK, tool_call()).failure == "timeout"
    broker.wait_for("[p] cancelled")
    plugin.wait_for("cancelled")


def test_a_plugin_waits_for_its_broker_and_registers_again_after_a_restart(rig):
    plugin = rig.service(
        rig.plugin("p", f'plugin.on("{HOOK}")(lambda event: block("here"))'), wait=False
    )
    plugin.wait_for("still trying")
    gate = rig.client()
    for _ in range(2):
        broker = rig.serve("[plugins.p]")
        assert gate.emit(HOOK, tool_call()).reason == "here"
        broker.kill()
        broker.wait()


def test_settings_are_there_before_the_first_event_and_never_silently_empty():
    plugin, words = Plugin("p"), []
    with pytest.raises(RuntimeError, match="on_settings"):
        plugin.settings  # noqa: B018
    plugin.on_settings(lambda settings: words.extend(settings["words"]))
    plugin.register_hook(HOOK, lambda event: ask(f"{words} {plugin.settings}"))
    gate = Harness(plugin, config={"plugins": {"p": {"settings": {"words": [1]}}}})
    assert {gate.emit(HOOK, tool_call()).reason for _ in range(2)} == {"[1] {'words': [1]}"}


def test_the_harness_waits_for_observers_and_fills_in_typed_events():
    plugin, seen = Plugin("p"), []

    @plugin.on_conversation_binding_resolved
    def bound(binding):
        seen.append((binding.conversation_id, binding.agent_id, binding.channel_id))

    @plugin.observe("after_tool_call")
    def observe(event, decision):
        seen.append((event.tool_name, event.result, event.error, event.context, decision.outcome))

    gate = Harness(plugin)
    gate.emit(
        "conversation_binding_resolved", {"conversationId": "c", "agentId": "a", "channelId": "x"}
    )
    asyncio.run(gate.emit_async("after_tool_call", tool_call("t") | {"result": 1}))
    assert seen == [("c", "a", "x"), ("t", 1, None, {}, "pass")]


def test_a_type_checker_knows_the_event_from_the_hooks_name(rig):
    if not importlib.util.find_spec("mypy"):
        missing("mypy is not installed")
    source = """
    from hookgate import Plugin
    from hookgate.events import MessageSending

    def handler(event: MessageSending) -> None:
        event.message.text = "fine"

    Plugin("p").on("message_sending")(handler)
    Plugin("p").on("before_tool_call")(handler)
    """
    result = rig.run(sys.executable, "-m", "mypy", "--strict", rig.write("typed.py", source))
    errors = [line for line in result.stdout.splitlines() if ": error:" in line]
    assert len(errors) == 1, result.stdout
    assert "typed.py:9" in errors[0]
    assert "BeforeToolCall" in errors[0]


def modules_loaded_by(rig, statement):
    code = f"import sys; before = set(sys.modules); {statement}; print(*set(sys.modules) - before)"
    return set(rig.run(sys.executable, "-c", code).stdout.split())


def test_importing_the_package_loads_nothing_else(rig):
    assert modules_loaded_by(rig, "import hookgate") == {"hookgate"}


def test_the_sdk_loads_none_of_the_broker(rig):
    modules = modules_loaded_by(rig, "from hookgate import *; import hookgate.adapters.function")
    loaded = {name.split(".")[0] for name in modules}
    assert "grpc" in loaded
    assert not loaded & {"hookgate_broker", "click", "rich", "psutil", "fastjsonschema"}
    assert not loaded & {"aiohttp", "argon2", "httpx2", "psycopg", "sqlite3", "tomlkit"}


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("raise TimeoutError('no deny list')", "no deny list"),
        (f"plugin.guard('{HOOK}')(print)", "subscribe before the plugin runs"),
    ],
)
def test_a_plugin_whose_set_up_fails_exits_and_never_serves(rig, statement, message):
    broker = rig.serve("[plugins.p]", wait="listening")
    body = f"plugin.on('{HOOK}')(print)\n@plugin.on_settings\ndef load(_): {statement}"
    result = rig.run(sys.executable, rig.plugin("p", body))
    assert (result.returncode, message in result.stderr) == (1, True)
    assert "plugin 'p' connected" not in broker.log


@pytest.mark.parametrize("verdict", [block("no"), ask("no")])
@pytest.mark.parametrize("edit", [1, object(), "x" * 200])
def test_skip_does_not_lose_an_objection_that_comes_with_a_bad_edit(verdict, edit):
    config = {"limits": {"payload_bytes": 200}, "plugins": {"p": {"on_failure": "skip"}}}
    decision = decide(lambda event: event.payload.update(flagged=edit) or verdict, config)
    assert (decision.outcome, decision.reason, decision.rewritten) == (verdict.kind, "no", False)


def test_stuck_observers_do_not_take_the_plugins_guards_out_of_service(rig):
    body = f"""
    plugin.guard("{HOOK}")(lambda event: None)
    plugin.observe("{HOOK}", timeout=0.5)(lambda event, decision: (note(1), time.sleep(100)))
    """
    rig.plugin("p", body)
    rig.serve('[plugins.p]\nscript = "p.py"')
    with Load(rig, threads=1) as load:
        wait_until(lambda: len(rig.notes()) == 64)
        goal = rig.status("p")["calls"]
        wait_until(lambda: rig.status("p")["observer_drops"] > goal + 200)
    assert load.seen == {("pass", None, "")}
