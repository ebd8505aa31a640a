"""The chain as plain functions, against a model that asks one handler at a time."""

import json
import re
from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookgate_broker.chain import run as rules
from hookgate_broker.chain.handlers import Handler, stages
from hookgate_broker.chain.hooks import BUILT_IN
from hookgate_broker.chain.limits import Limits
from hookgate_broker.chain.replies import NO_OPINION, Failed, Reply
from hookgate_broker.chain.run import Run
from rig import ROOT

TOOL, RECEIVED, SENT = (
    BUILT_IN[name] for name in ("before_tool_call", "message_received", "message_sent")
)
STOP = BUILT_IN["before_stop"]
FAILURES = ["timeout", "unavailable", "error", "overloaded"]


class Script(NamedTuple):
    """What a handler does depends on how many rewrites it sees, so a second look may differ."""

    handler: Handler
    acts: list


def payload_for(hook, marks, attempt):
    if hook is TOOL:
        return {"toolName": "t", "parameters": {"marks": marks}}
    return {"message": {"marks": marks}, "attempt": attempt}


def marks_in(payload):
    value = json.loads(payload)
    return (value.get("parameters") or value["message"])["marks"]


def note_of(handler, marks):
    """Some looks leave a note and some do not, so that a second look can also take one away."""
    if (int(handler.name[1:]) + len(marks)) % 3:
        return f"{handler.name} after {len(marks)} rewrites"
    return None


def labels_of(handler, marks):
    """Some looks add a label, and the two looks of a guard add different ones."""
    if (int(handler.name[1:]) + len(marks)) % 2:
        return frozenset([f"{handler.name}/{len(marks)}"])
    return frozenset()


def model(hook, scripts, attempt, labels):
    """Returns the outcome, its plugin and rule, the failure, the marks, who asks, and the notes.

    The labels of each look that counts are added to `labels`.
    """
    order = sorted(
        (script for script in scripts if not script.handler.shadow),
        key=lambda s: (-s.handler.priority, s.handler.kind == "guard", s.handler.plugin),
    )
    marks, saw, asking, noted = [], {}, set(), {}

    def notes():
        return [(h.plugin, noted[h]) for h, _ in order if noted.get(h)]

    guards = [script for script in order if script.handler.kind == "guard"]
    for position, (handler, acts) in enumerate(order + guards):
        if position >= len(order) and saw[handler] == marks:
            continue
        saw[handler] = marks
        verdict, rewrites = acts[len(marks) % len(acts)]
        note = note_of(handler, marks)
        noted[handler] = None
        is_guard = handler.kind == "guard"
        failure = verdict if verdict in FAILURES else None
        if not failure and (
            verdict not in {"no_opinion", *hook.verdicts}
            or (is_guard and verdict == "answer")
            or (rewrites and (is_guard or not hook.rewritable))
        ):
            failure = "invalid_reply"
        if failure:
            if hook.verdicts and hook is not STOP and handler.on_failure == "block":
                return "block", handler.plugin, None, failure, marks, [], notes()
            if verdict not in hook.verdicts - {"answer"}:
                continue
            rewrites = False  # Skipping drops a bad edit, but not the objection beside it.
        noted[handler] = note
        labels |= labels_of(handler, marks)
        marks = [*marks, handler.name] if rewrites else marks
        if verdict in ("block", "answer"):
            outcome = "pass" if hook is STOP and attempt >= 5 else verdict
            return outcome, handler.plugin, f"r-{handler.name}", None, marks, [], notes()
        asking = asking | {handler} if verdict == "ask" else asking - {handler}
    askers = [handler for handler, _ in order if handler in asking]
    if not askers:
        return "pass", None, None, None, marks, [], notes()
    asks = [(h.name, f"r-{h.name}") for h in askers]
    return "ask", askers[0].plugin, asks[0][1], None, marks, asks, notes()


def play(hook, scripts, attempt, random):
    """Runs the real chain, with replies arriving in any order. Returns it, and what was seen."""
    acts = dict(scripts)
    run = Run(hook, stages(acts), json.dumps(payload_for(hook, [], attempt)).encode(), Limits())
    pending, seen = [], []
    while True:
        for handler, step in run.advance():
            pending.append((handler, step, run.payload))
            seen.append((handler, run.payload))
        if run.outcome:
            return run, seen
        handler, step, payload = pending.pop(random.randrange(len(pending)))
        marks = marks_in(payload)
        verdict, rewrites = acts[handler][len(marks) % len(acts[handler])]
        rewrite = json.dumps(payload_for(hook, [*marks, handler.name], attempt)).encode() * rewrites
        notes = tuple(filter(None, [note_of(handler, marks)]))
        reply = Reply(
            verdict, handler.name, rewrite, b'"canned"', rule=f"r-{handler.name}", notes=notes
        )
        reply = reply._replace(labels=labels_of(handler, marks))
        if verdict in FAILURES:
            reply = Failed(verdict, "failed")
        elif (
            verdict == "no_opinion"
            and not (rewrites or notes or reply.labels)
            and random.random() < 0.5
        ):
            reply = NO_OPINION
        run.take(handler, step, payload, reply)


@st.composite
def chains(draw):
    verdicts = st.sampled_from(
        ["no_opinion"] * 14 + ["ask"] * 4 + ["block", "answer", None, *FAILURES]
    )
    scripts = []
    for index in range(draw(st.integers(0, 7))):
        handler = Handler(
            plugin=draw(st.sampled_from("abcd")),
            name=f"h{index}",
            kind=draw(st.sampled_from(["on", "guard"])),
            priority=draw(st.integers(-2, 2)),
            on_failure=draw(st.sampled_from(["block", "skip", "skip"])),
            shadow=draw(st.sampled_from([False] * 6 + [True])),
        )
        rewrites = (
            st.sampled_from([False] * 9 + [True]) if handler.kind == "guard" else st.booleans()
        )
        acts = draw(st.lists(st.tuples(verdicts, rewrites), min_size=1, max_size=3))
        scripts.append(Script(handler, acts))
    return scripts


@settings(max_examples=1000)
@given(
    st.sampled_from([TOOL, TOOL, TOOL, RECEIVED, SENT, STOP]),
    chains(),
    st.integers(3, 6),
    st.randoms(),
)
def test_the_chain_decides_as_a_plain_sequential_model_does(hook, scripts, attempt, random):
    run, seen = play(hook, scripts, attempt, random)
    asks = [(ask.reason, ask.rule) for ask in run.asks]
    notes = [(note.plugin, note.text) for note in run.notes]
    ending = run.outcome, run.plugin, run.rule, run.failure, marks_in(run.payload), asks, notes
    labels = set()
    assert ending == model(hook, scripts, attempt, labels)
    added = set().union(*run.labels.values())
    if run.outcome == "pass" and run.plugin:
        assert added >= labels  # A block was overruled, and guards beside it may have replied too.
    else:
        assert added == (set() if run.outcome == "block" else labels)
    assert run.answer == (b'"canned"' if run.outcome == "answer" else b"")
    assert run.rewritten == (run.payload is not run.original) == bool(marks_in(run.payload))
    assert sum(not step.second_look for step in run.trace) == len(scripts)
    for handler, _ in scripts:
        looks = [payload for looker, payload in seen if looker is handler]
        assert len(looks) <= (2 if handler.kind == "guard" else 1)
        if handler.kind == "guard" and run.outcome in ("pass", "ask") and hook is not STOP:
            assert looks[-1] == run.payload


def one_reply(reply, payload=b'{"toolName":"t","parameters":{"a":1},"n":1.0}', hook=TOOL):
    run = Run(hook, stages([Handler("p", "h", "on")]), payload, Limits(payload_bytes=200))
    [(handler, step)] = run.advance()
    run.take(handler, step, payload, reply)
    run.advance()
    return run


@pytest.mark.parametrize(
    "rewrite",
    [
        b'{"toolName":"other","parameters":{"a":1},"n":1.0}',
        b'{"toolName":"t","parameters":{"a":1}}',
        b'{"toolName":"t","parameters":{"a":1},"n":1.0,"more":null}',
        b'{"toolName":"t","parameters":[],"n":1.0}',
        b'{"toolName":"t","n":1.0}',
        b'{"toolName":"t","parameters":{"a":1,"a":2},"n":1.0}',
        b'{"toolName":"t","parameters":{"a":"%s"},"n":1.0}' % (b"x" * 200),
        b"[]",
        b"\xff",
    ],
)
def test_a_bad_rewrite_is_an_invalid_reply_and_leaves_no_edit(rewrite):
    run = one_reply(Reply("no_opinion", payload=rewrite))
    assert (run.outcome, run.failure) == ("block", "invalid_reply")
    assert run.payload is run.original


def test_other_fields_stay_as_the_host_wrote_them():
    run = one_reply(Reply("no_opinion", payload=b'{"n":1,"parameters":{"a":2},"toolName":"t"}'))
    assert run.payload == b'{"toolName":"t","parameters":{"a":2},"n":1.0}'


@pytest.mark.parametrize("number", [b"1e-07", b"1e-7", b"1e-05", b"0.00001", b"1e+16", b"1e16"])
def test_a_rewrite_keeps_the_spelling_of_an_exponent(number):
    before = b'{"toolName":"t","parameters":{"a":1,"b":%b},"n":%b}' % (number, number)
    after = before.replace(b'"a":1', b'"a":2')
    assert one_reply(Reply("no_opinion", payload=after), before).payload == after


def test_the_same_value_in_other_spelling_is_no_rewrite():
    run = one_reply(
        Reply("no_opinion", payload=b'{"toolName": "t", "parameters": {"a": 1}, "n": 1}')
    )
    assert run.outcome == "pass"
    assert run.payload is run.original


def test_true_in_place_of_one_is_a_rewrite():
    run = one_reply(
        Reply("no_opinion", payload=b'{"toolName":"t","parameters":{"a":true},"n":1.0}')
    )
    assert b'"a":true' in run.payload


def test_the_manual_and_the_code_list_the_same_rules():
    page = (ROOT / "docs/concepts.md").read_text("utf-8")
    section = page.split("## The chain\n")[1].split("\n## ")[0]
    in_manual = re.findall(r"^(\d+)\. +\*\*(.*?)\.\*\*", section, re.M)
    in_code = re.findall(r"^(\d+)\. +(.*?)(?:\.\s| \()", rules.__doc__, re.M)
    assert in_code
    assert in_manual == in_code


def test_an_answer_must_be_json():
    run = one_reply(Reply("answer", answer=b"{"), b'{"message":{}}', RECEIVED)
    assert (run.outcome, run.failure) == ("block", "invalid_reply")


def test_a_block_without_a_reason_names_the_plugin():
    assert one_reply(Reply("block")).reason == "blocked by plugin 'p'"
