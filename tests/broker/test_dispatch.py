"""The events of a frame move together. A bug in the broker blocks only the one that meets it."""

import asyncio
import json

import pytest

from hookgate import Plugin, block
from hookgate.v1 import event_pb2
from hookgate_broker.chain.run import Run
from hookgate_broker.config.load import from_tables
from hookgate_broker.dispatch import encode, large_payloads
from hookgate_broker.dispatch.dispatcher import Dispatcher
from hookgate_broker.dispatch.engine import Engine
from hookgate_broker.journal.journal import Journal
from hookgate_broker.plugins.pool import Pool
from hookgate_broker.store.sqlite import Sqlite
from hookgate_broker.store.store import Store
from hookgate_broker.testing import Harness, _attach
from rig import tool_call

HOOK = "before_tool_call"


@pytest.mark.parametrize("on_failure", ["block", "skip"])
@pytest.mark.parametrize(
    ("owner", "method"), [(Run, "advance"), (Run, "take"), (encode, "decision_record")]
)
def test_an_exception_in_the_broker_is_a_block(monkeypatch, owner, method, on_failure):
    plugin = Plugin("p")
    plugin.guard(HOOK)(lambda event: None)
    harness = Harness(plugin, config={"plugins": {"p": {"on_failure": on_failure}}})
    assert harness.emit(HOOK, tool_call()).proceed

    def broken(*_, **__):
        raise RuntimeError("a bug")

    def followed(journal, original=Journal.__init__):
        """Records are made only if something reads them."""
        original(journal)
        journal.followers = [object()]
        journal.add = lambda record: None

    monkeypatch.setattr(Journal, "__init__", followed)
    monkeypatch.setattr(owner, method, broken)
    decision = harness.emit(HOOK, tool_call())
    assert (decision.outcome, decision.failure) == ("block", "error")


def decide_together(plugin, tools):
    """The calls for these events share a frame, and so do their replies."""

    async def main():
        engine = Engine(from_tables({"plugins": {plugin.id: {}}}), Store(Sqlite(None), timeout=5))
        runner = _attach(engine, plugin)
        await engine.registry.all_present()
        payloads = [json.dumps({"toolName": tool, "parameters": {}}).encode() for tool in tools]
        deciding = [engine.dispatcher.decide("host", HOOK, payload) for payload in payloads]
        async with asyncio.timeout(30):
            decisions = await asyncio.gather(*deciding)
        runner.close()
        await engine.close()
        assert sum(engine.dispatcher.decisions.values()) == len(tools)
        return [event_pb2.Outcome.Name(decision.outcome) for decision in decisions]

    return asyncio.run(main())


@pytest.mark.parametrize(
    ("owner", "method", "payload_of"),
    [
        (Run, "advance", lambda run: run.payload if run.trace else b""),
        (Run, "take", lambda run, *_: run.payload),
        (Pool, "submit", lambda _, call: call.payload if call.handler.priority < 0 else b""),
        (Dispatcher, "_settle", lambda _, flight: flight.run.payload),
    ],
)
def test_an_exception_spares_the_other_events_of_its_frame(monkeypatch, owner, method, payload_of):
    async def first(event):
        pass

    async def second(event):
        pass

    plugin = Plugin("p")
    plugin.guard(HOOK)(first)
    plugin.guard(HOOK, priority=-1)(second)
    working = getattr(owner, method)

    def broken(*arguments):
        if b"unlucky" in payload_of(*arguments):
            raise RuntimeError("a bug")
        return working(*arguments)

    monkeypatch.setattr(owner, method, broken)
    outcomes = decide_together(plugin, ["a", "unlucky", "b"])
    assert outcomes == ["OUTCOME_PASS", "OUTCOME_BLOCK", "OUTCOME_PASS"]


def test_an_event_with_several_replies_in_one_frame_is_decided_once(caplog):
    async def strict(event):
        return block("no") if event.tool_name == "bad" else None

    async def lenient(event):
        pass

    plugin = Plugin("p")
    plugin.guard(HOOK)(strict)
    plugin.guard(HOOK)(lenient)
    assert decide_together(plugin, ["bad", "good"]) == ["OUTCOME_BLOCK", "OUTCOME_PASS"]
    assert "failed on event" not in caplog.text


def test_a_huge_event_misses_no_plugin_that_arrives_just_after_another(monkeypatch):
    """If it paused between the two arrivals, the second would find no call to wake."""
    monkeypatch.setattr(large_payloads, "_PAUSE_SECONDS_PER_BYTE", 0.3 / large_payloads.HUGE_BYTES)

    async def main():
        config = from_tables({"plugins": {"a": {}, "b": {}}})
        engine = Engine(config, Store(Sqlite(None), timeout=5))
        payloads = [tool_call(text="x" * size) for size in (large_payloads.HUGE_BYTES, 1)]
        deciding = asyncio.gather(
            *(engine.dispatcher.decide("host", HOOK, json.dumps(p).encode()) for p in payloads)
        )
        await asyncio.sleep(0)
        runners = []
        for name in config.plugins:
            plugin = Plugin(name)
            plugin.guard(HOOK)(lambda event: None)
            runners.append(_attach(engine, plugin))
        decisions = await deciding
        for runner in runners:
            runner.close()
        await engine.close()
        return [decision.reason for decision in decisions]

    assert asyncio.run(main()) == ["", ""]
