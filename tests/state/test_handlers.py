"""Labels, counters and state as a plugin's author meets them, through Harness."""

import asyncio
import contextlib
import functools
import re
import sys
import threading

import pytest

from hookgate import Plugin, StoreError, ask, block
from hookgate._plugin.label_reads import reads_labels
from hookgate_broker.testing import Harness
from rig import ROOT, tool_call

HOOK = "before_tool_call"
WEEK = 7 * 86_400


class Clock:
    now = 1_800_000_000.0

    def __call__(self):
        return self.now


def plugin_of(handler, id="p", kind="guard", **options):
    plugin = Plugin(id)
    getattr(plugin, kind)(HOOK, **options)(handler)
    return plugin


def emit(harness, name="t", conversation="c", caller="test", **parameters):
    return harness.emit(HOOK, tool_call(name, conversation, **parameters), caller=caller)


def rewriter():
    return plugin_of(lambda event: event.parameters.update(new=1), "edit", "on", priority=-1)


def stopper():
    return plugin_of(lambda event: block("no"), "stop", match="stop", priority=-2)


def counter(totals, **options):
    return plugin_of(lambda event: totals.append(event.count("n", **options)))


def test_a_window_slides():
    totals, clock = [], Clock()
    harness = Harness(counter(totals, per=60), clock=clock)
    for step in 0, 30, 29, 2, 28, 2, 1000:
        clock.now += step
        emit(harness)
    assert totals == [1, 2, 3, 3, 4, 4, 1]


@pytest.mark.parametrize(
    ("scope", "expected"),
    [("conversation", [1, 2, 1, 1, 1, 2]), ("caller", [1, 2, 3, 1, 4, 5]), ("all", [*range(1, 7)])],
)
def test_a_scope_says_which_events_share_a_counter_and_a_value(scope, expected):
    def handler(event):
        event.state.set("n", event.state.get("n", 0, scope=scope) + 1, scope=scope)
        seen.append((event.count("n", 60, scope), event.state.get("n", scope=scope)))

    seen = []
    harness = Harness(plugin_of(handler))
    for caller, conversation in ["a1", "a1", "a2", "b1", ("a", None), ("a", None)]:
        emit(harness, conversation=conversation, caller=caller)
    assert seen == [(number, number) for number in expected]


def test_no_spelling_reaches_another_callers_conversation():
    harness = Harness(plugin_of(lambda event: event.add_label("x")))
    emit(harness, caller="a", conversation='b", "c\0\ud83d')
    assert harness.labels('b", "c\0\ud83d', caller="a") == {"x"}
    assert not harness.labels("c\0\ud83d", caller='a", "b')
    assert not harness.labels('b", "c\0\ud83d', caller="b")


def test_plugins_share_labels_and_nothing_else():
    def handler(name, event):
        seen[name] = (event.labels, event.count("n", per=60), event.state.get("k"))
        event.state.set("k", name)
        event.add_label(name)

    seen = {}
    first = plugin_of(functools.partial(handler, "a"), "a", priority=1)
    harness = Harness(first, plugin_of(functools.partial(handler, "b"), "b"))
    emit(harness)
    assert seen == {"a": (set(), 1, None), "b": ({"a"}, 1, None)}
    emit(harness)
    assert seen == {"a": ({"a", "b"}, 2, "a"), "b": ({"a", "b"}, 2, "b")}


def test_a_second_look_meets_nothing_of_the_first():
    async def handler(event):
        await event.state.set_async("n", await event.state.get_async("n", 0) + 1)
        total = await event.count_async("n", per=60)
        seen.append((event.labels, total, await event.state.get_async("n")))
        event.add_label("second" if "new" in event.parameters else "first")

    seen = []
    harness = Harness(plugin_of(handler), rewriter())
    emit(harness)
    emit(harness)
    assert seen == [(set(), 1, 1)] * 2 + [({"first", "second"}, 2, 2)] * 2


def test_a_later_handler_of_the_plugin_sees_a_value_at_once():
    plugin = plugin_of(lambda event: event.state.set("k", [1]), priority=1)
    plugin.guard(HOOK)(lambda event: block(str(event.state.get("k"))))
    assert emit(Harness(plugin)).reason == "[1]"


def busy(seen, then=lambda event: None):
    def handler(event):
        seen.append((event.labels, event.count("n", per=60), event.state.get("k")))
        event.state.set("k", event.tool_name)
        event.add_label(event.tool_name)
        return then(event)

    return plugin_of(handler)


def test_a_blocked_event_keeps_only_its_values_and_an_ask_keeps_all():
    seen = []
    harness = Harness(busy(seen, lambda event: ask("sure?")), stopper())
    assert [emit(harness, name).outcome for name in ("stop", "a", "b")] == ["block", "ask", "ask"]
    assert seen == [(set(), 1, None), (set(), 1, "stop"), ({"a"}, 2, "a")]


@pytest.mark.parametrize("slip", [lambda event: 1 / 0, lambda event: event.parameters.update(a=1)])
def test_a_failed_handler_leaves_nothing_even_if_it_is_skipped(slip):
    seen = []
    harness = Harness(busy(seen, slip), config={"plugins": {"p": {"on_failure": "skip"}}})
    assert emit(harness).proceed
    assert emit(harness).trace[0].result == "failed"
    assert seen == [(set(), 1, None)] * 2


def test_a_shadow_counts_as_if_it_were_enforced_and_adds_no_label():
    seen = []
    shadow = busy(seen, lambda event: block("no") if event.tool_name == "mine" else None)
    harness = Harness(shadow, stopper(), config={"plugins": {"p": {"mode": "shadow"}}})
    outcomes = [emit(harness, name).outcome for name in ("a", "mine", "stop", "b")]
    assert outcomes == ["pass", "pass", "block", "pass"]
    assert seen == [(set(), 1, None), (set(), 2, "a"), (set(), 2, "mine"), (set(), 2, "stop")]


def test_an_observer_may_only_read(caplog):
    plugin, seen = busy([]), []
    plugin.observe(HOOK)(lambda event, _: seen.append((event.labels, event.state.get("k"))))
    plugin.observe(HOOK)(lambda event, _: event.add_label("late"))
    plugin.observe(HOOK)(lambda event, _: event.state.set("k", "late"))
    harness = Harness(plugin)
    emit(harness)
    assert seen == [({"t"}, "t")]
    assert harness.labels("c") == {"t"}
    assert "cannot add a label" in caplog.text
    assert "an observer may only read" in caplog.text


def test_labels_and_values_expire_when_unused_for_a_week():
    def handler(event):
        if event.tool_name == "write":
            event.add_label("x")
            event.state.set("k", None)
        return ask(f"{sorted(event.labels)} {event.state.get('k', 'gone')}")

    clock = Clock()
    harness = Harness(plugin_of(handler), clock=clock)
    emit(harness, "write")
    for _ in range(3):
        clock.now += WEEK - 1
        assert emit(harness).reason == "['x'] None"
    clock.now += WEEK * 1.02
    assert emit(harness).reason == "[] gone"


def test_a_plugin_has_a_thousand_keys_in_a_scope_and_deleting_makes_room():
    async def handler(event):
        for key in event.parameters.get("delete", []):
            await event.state.delete_async(key)
        await asyncio.gather(*(event.state.set_async(key, 1) for key in event.parameters["set"]))

    harness = Harness(plugin_of(handler))
    for start in range(0, 1000, 250):
        assert emit(harness, set=[str(key) for key in range(start, start + 250)]).proceed
    assert emit(harness, set=["7"]).proceed
    assert "at most 1,000 keys" in emit(harness, set=["more"]).reason
    assert emit(harness, set=["more"], delete=["7"]).proceed
    assert emit(harness, set=["more"], conversation="other").proceed


def test_too_many_labels_fail_only_the_handler_that_adds_them():
    def label(event):
        for name in event.parameters["names"]:
            event.add_label(name)

    totals = []
    for policy, outcome in ("block", "block"), ("skip", "pass"):
        config = {"plugins": {"label": {"on_failure": policy}}}
        harness = Harness(plugin_of(label, "label"), counter(totals, per=60), config=config)
        assert emit(harness, names=[str(number) for number in range(256)]).proceed
        decision = emit(harness, names=["more"])
        assert decision.outcome == outcome
        assert [step.result for step in decision.trace] == ["failed", "no_opinion"]
        assert "at most 256 labels" in decision.trace[0].reason
        assert emit(harness, names=["7"]).proceed
    assert totals == [1, 2, 2, 1, 2, 3]


@pytest.mark.parametrize(
    ("handler", "message"),
    [
        (lambda event: event.state.set("k", "x" * 65_536), "the limit is 65,536"),
        (lambda event: event.state.set("k", float("nan")), "ValueError"),
        (lambda event: event.state.get(7), "a key must be a str"),
        (lambda event: event.add_label(""), "a label must have 1 to 128 characters"),
        (lambda event: event.count("n", per=0), "per must be a positive number"),
        (lambda event: event.count("n", per=1e9), "at most 366 days"),
        (lambda event: event.count("n", 1, "user"), 'scope must be "conversation"'),
        (lambda event: [event.count("n", 1) for _ in range(300)], "at most 256 requests"),
    ],
)
def test_a_bad_request_fails_the_handler_and_names_the_cause(handler, message, caplog):
    decision = emit(Harness(plugin_of(lambda event: handler(event) and None)))
    assert decision.outcome == "block"
    assert message in caplog.text


def test_waiting_in_an_async_handler_fails_it_even_if_it_catches_the_error(caplog):
    async def handler(event):
        with contextlib.suppress(StoreError):
            event.count("n", per=60)

    assert emit(Harness(plugin_of(handler))).failure == "error"
    assert "await event.count_async" in caplog.text


def test_a_plain_handler_may_run_an_event_loop_of_its_own():
    plugin = plugin_of(lambda event: block(str(asyncio.run(event.count_async("n", per=1)))))
    assert emit(Harness(plugin)).reason == "1"


def hidden(event):
    return str(sorted(getattr(event, "lab" + "els")))


async def hidden_async(event):
    try:
        return ask(hidden(event))
    except StoreError:
        return None


def labelled(plugin):
    harness = Harness(plugin_of(lambda event: event.add_label("x"), "mark", match="mark"), plugin)
    emit(harness, "mark")
    return emit(harness, "read")


def test_labels_that_the_sdk_did_not_see_coming_are_never_made_up(caplog):
    assert labelled(plugin_of(lambda event: ask(hidden(event)), match="read")).reason == "['x']"
    assert labelled(plugin_of(hidden_async, kind="on", labels=True)).reason == "['x']"
    with pytest.warns(UserWarning, match="labels=True"):
        assert labelled(plugin_of(hidden_async, match="read")).reason == "['x']"
    assert labelled(plugin_of(hidden_async, kind="on", match="read")).failure == "error"
    assert "subscribe it with labels=True" in caplog.text


def is_private(reason, the_event):
    return "private" in the_event.labels


class Policy:
    labels = ()

    def direct(self, event):
        return event.labels

    def through_a_method(self, event):
        return self.direct(event)

    def own_attribute(self, event):
        return self.labels


def test_the_sdk_sees_which_handlers_read_labels():
    def by_position(event):
        return is_private("", event)

    def by_keyword(event):
        return is_private("", the_event=event)

    @functools.wraps(by_position)
    def wrapped(*arguments):
        return by_position(*arguments)

    def another_objects(event, issue=None):
        return issue.labels, is_private(event, issue), event.parameters["labels"]

    def recursive(event):
        return recursive(event)

    policy = Policy()
    assert all(map(reads_labels, [by_position, by_keyword, wrapped, policy.through_a_method]))
    assert not any(map(reads_labels, [another_objects, recursive, policy.own_attribute, print]))


def test_a_chain_that_uses_none_of_this_never_reaches_the_store():
    harness = Harness(plugin_of(lambda event: None), rewriter(), stopper())
    assert emit(harness).proceed
    assert harness._store.health == "unused"


def test_the_manuals_example_passes_its_tests(rig):
    page = (ROOT / "docs/state.md").read_text("utf-8")
    for name, code in re.findall(r"^```python\n# (\S+)\n(.*?)^```", page, re.M | re.S):
        rig.write(name, code)
    result = rig.run(sys.executable, "-m", "pytest", "-q", "test_mail.py")
    assert "2 passed" in result.stdout, result.stdout


def test_a_shadow_handler_cannot_change_the_counts_of_its_plugins_other_handlers():
    totals = []
    plugin = counter(totals, per=60)
    plugin.guard(HOOK, shadow=True)(lambda event: event.count("n", per=60) and block("no"))
    harness = Harness(plugin)
    assert all(emit(harness).proceed for _ in range(3))
    assert totals == [1, 2, 3]


@pytest.mark.parametrize("use", [lambda event: event.labels, lambda event: event.count("n", 60)])
def test_a_slow_store_fails_a_handler_within_the_handlers_own_timeout(use):
    """The store does not answer until after the decision, however long that takes."""
    decided = threading.Event()
    plugin = plugin_of(lambda event: use(event) and None, timeout=0.1)
    plugin.observe(HOOK)(lambda event, decision: decided.set())
    harness = Harness(plugin, config={"store": {"timeout": 1000}})

    async def run():
        harness._store.submit(lambda db: decided.wait(), atomic=False)
        return await harness.emit_async(HOOK, tool_call())

    assert (
        asyncio.run(run()).reason == "plugin 'p' could not use the store: it did not answer in time"
    )


def test_guards_that_are_called_together_see_nothing_of_each_other():
    """Otherwise the decision would depend on which of them replies first."""
    plugin = Plugin("p")
    replied = asyncio.Event()

    @plugin.guard(HOOK)
    async def first(event):
        event.add_label("new")
        await event.state.set_async("k", 1)
        replied.set()

    def read(event):
        return ask(f"{sorted(event.labels)} {event.state.get('k')}")

    @plugin.guard(HOOK, labels=False)
    async def beside(event):
        await replied.wait()
        await event.count_async("a round trip, after which the broker has that reply", per=1)
        return await asyncio.to_thread(read, event)

    plugin.guard(HOOK, priority=-1)(read)
    assert [one.reason for one in emit(Harness(plugin)).asks] == ["[] None", "['new'] 1"]


def test_names_that_differ_in_half_an_emoji_stay_apart():
    def handler(event):
        name = event.parameters["name"]
        seen = event.state.get(name)
        event.state.set(name, True)
        return ask(f"{seen} {event.count(name, per=60)}")

    harness = Harness(plugin_of(handler))
    names = ["a?", "a\ud83d", "a\ud83e", "a\ufffd", "a\0", "a"]
    for expected in "None 1", "True 2":
        payloads = [{"toolName": "t", "parameters": {"name": name}} for name in names]
        assert {harness.emit(HOOK, payload).reason for payload in payloads} == {expected}


def test_a_label_that_could_not_be_read_back_is_refused(caplog):
    decision = emit(Harness(plugin_of(lambda event: event.add_label("read:\ud83d"))))
    assert (decision.outcome, decision.failure) == ("block", "error")
    assert "unpaired surrogate" in caplog.text
