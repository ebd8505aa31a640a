"""The rules of approvals against a plain model, with no store and no clock."""

import itertools
from dataclasses import dataclass, field

import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from hookgate._protocol.decision import Ask
from hookgate_broker.approvals.model import Call, Usage
from hookgate_broker.approvals.rules import Request, Rules, Verdict
from hookgate_broker.config.model import ApprovalsTable, ApproverTable
from hookgate_broker.errors import Refusal

LIFE = 10
GRANT_LIFE = 25
SETTINGS = ApprovalsTable(expire_after=LIFE, grant_for=GRANT_LIFE)
APPROVERS = {"ann": ApproverTable(groups=("security",)), "bob": ApproverTable()}
ASKS = {
    "a": Ask("p", "first", "a"),
    "a with a number": Ask("p", "2 files would be lost", "a"),
    "a with another number": Ask("p", "900 files would be lost", "a"),
    "other plugin's a": Ask("q", "first", "a"),
    "no rule": Ask("p", "second"),
    "a for security": Ask("p", "first", "a", ("security",)),
    "b for bob": Ask("p", "third", "b", ("bob",)),
    "unreadable": Ask("p", "fourth", "unreadable"),
}
MAY_ANSWER = dict.fromkeys(ASKS, frozenset(APPROVERS))
MAY_ANSWER |= {"a for security": {"ann"}, "b for bob": {"bob"}}
GRANTED_AS = {"a": "p/a", "a for security": "p/a", "other plugin's a": "q/a", "b for bob": "p/b"}
GRANTED_AS |= {"a with a number": "p/a", "a with another number": "p/a"}


def call(conversation, asks, payload=b"1", event_id="e", **more):
    return Call(
        event_id=event_id,
        hook="h",
        caller="host",
        conversation=conversation,
        asks=asks,
        conversation_key=conversation.encode(),
        call_key=conversation.encode(),
        payload_key=payload,
        **more,
    )


class Real:
    """The rules, with dicts in the place of the store. A conversation has one call."""

    def __init__(self):
        self.now = 0
        self.latest = {}
        self.grants = {}
        self.ids = map(str, itertools.count())

    @property
    def rules(self):
        return Rules(APPROVERS, SETTINGS, self.now)

    def emit(self, conversation, asks, payload, waits):
        one = call(conversation, tuple(ASKS[name] for name in asks), payload, next(self.ids))
        request = Request(one, next(self.ids), waits)
        grants = list(self.grants.values())
        ruling = self.rules.rule(request, self.latest.get(conversation), grants, Usage())
        for change in ruling.changes:
            self.latest[conversation] = change.approval
        if ruling.verdict is Verdict.ENDED:
            self.latest[conversation] = self.rules.told(ruling.approval)
        return ruling.verdict.name

    def answer(self, conversation, approver, choice, is_stale):
        approval = self.latest.get(conversation)
        if approval is None:
            return False
        try:
            digest = "stale" if is_stale else approval.digest
            change = self.rules.answer(approval, digest, approver, choice, "")
        except Refusal:
            return False
        self.latest[conversation] = change.approval
        self.grants |= {grant.id: grant for grant in self.rules.grants_from(change.approval)}
        return True


@dataclass
class Card:
    """What the model has put before the approvers."""

    asks: set
    payload: bytes
    until: int
    said: dict = field(default_factory=dict)

    def is_denied(self):
        return "deny" in self.said.values()

    def is_approved(self):
        return not self.is_denied() and all(MAY_ANSWER[ask] & set(self.said) for ask in self.asks)


class Model:
    """docs/approvals.md, in as few words as will do. A card is thrown away when it has ended."""

    def __init__(self):
        self.now = 0
        self.cards = {}
        self.grants = {}

    def card(self, conversation):
        card = self.cards.get(conversation)
        return card if card and self.now < card.until else None

    def is_granted(self, conversation, ask):
        ends = [self.grants.get((conversation, GRANTED_AS.get(ask), a), 0) for a in MAY_ANSWER[ask]]
        return self.now < max(ends)

    def emit(self, conversation, asks, payload, waits):
        card = self.card(conversation)
        needed = {ask for ask in asks if not self.is_granted(conversation, ask)}
        if card and card.is_denied():
            del self.cards[conversation]
            return "ENDED"
        if card and card.is_approved():
            if payload != card.payload:
                return "LOOK_AGAIN"
            if needed <= card.asks:
                del self.cards[conversation]
                return "PASS"
        if not needed:
            return "PASS"
        if card and needed <= card.asks:
            return "WAIT"
        if card or waits or any(ASKS[ask].approvers for ask in needed):
            self.cards[conversation] = Card(needed, payload, self.now + LIFE)
            return "WAIT"
        return "ASK_HOST"

    def answer(self, conversation, approver, choice, is_stale):
        card = self.card(conversation)
        if not card or card.is_denied() or card.is_approved() or is_stale:
            return False
        if not any(approver in MAY_ANSWER[ask] for ask in card.asks):
            return False
        if choice == "grant" and not (conversation and card.asks & GRANTED_AS.keys()):
            return False
        card.said[approver] = choice
        if card.is_approved():
            card.until = self.now + LIFE
            for ask, name in itertools.product(card.asks & GRANTED_AS.keys(), card.said):
                if card.said[name] == "grant" and name in MAY_ANSWER[ask]:
                    self.grants[conversation, GRANTED_AS[ask], name] = self.now + GRANT_LIFE
        return True


conversations = st.sampled_from(["one", "one", "one", "two", ""])
ask_lists = st.lists(st.sampled_from(list(ASKS)), min_size=1, max_size=2, unique=True)
emits = st.tuples(
    st.just("emit"),
    conversations,
    ask_lists,
    st.sampled_from([b"1", b"1", b"2"]),
    st.booleans(),
)
answers = st.tuples(
    st.just("answer"),
    conversations,
    st.sampled_from(["ann", "bob", "ann", "bob", "eve"]),
    st.sampled_from(["approve", "grant", "grant", "deny"]),
    st.sampled_from([False] * 5 + [True]),
)
pauses = st.tuples(st.just("pause"), st.sampled_from([1, 5, LIFE - 1, LIFE, GRANT_LIFE]))
repeats = st.just(("repeat",))
repeats_with_other_asks = st.tuples(st.just("other asks"), ask_lists)
any_step = st.one_of(emits, answers, pauses, repeats, repeats_with_other_asks)


@settings(max_examples=150)
@given(st.lists(any_step, min_size=25, max_size=60))
def test_the_rules_do_what_the_model_does(steps):
    real = Real()
    model = Model()
    last_emit = ("one", ["a"], b"1", True)
    for kind, *arguments in steps:
        if kind == "pause":
            real.now += arguments[0]
            model.now = real.now
        elif kind == "answer":
            assert real.answer(*arguments) == model.answer(*arguments)
        else:
            if kind == "other asks":
                conversation, _, payload, waits = last_emit
                arguments = (conversation, arguments[0], payload, waits)
            last_emit = arguments or last_emit
            verdict = real.emit(*last_emit)
            assert verdict == model.emit(*last_emit)
            event(verdict)


def approved(*asks, by="ann"):
    rules = Rules(APPROVERS, SETTINGS, 0)
    opened = rules.rule(Request(call("c", asks), "1", True), None, [], Usage()).approval
    return rules.answer(opened, opened.digest, by, "grant", "").approval


def test_a_new_number_in_a_reason_is_a_new_ask_which_takes_the_old_ones_place():
    approval = approved(ASKS["a with a number"], ASKS["no rule"])
    now = call("c", (ASKS["a with another number"],), event_id="later")
    request = Request(now, "2", resumes=approval.id)
    ruling = Rules(APPROVERS, SETTINGS, 0).rule(request, approval, [], Usage())
    assert ruling.verdict is Verdict.WAIT
    assert ruling.approval.asks == (ASKS["a with another number"], ASKS["no rule"])


def test_an_approver_who_has_left_the_config_has_approved_and_granted_nothing():
    approval = approved(ASKS["a"])
    grants = Rules(APPROVERS, SETTINGS, 0).grants_from(approval)
    request = Request(call("c", (ASKS["a"],), event_id="later"), "2")
    rules = Rules({"bob": ApproverTable()}, SETTINGS, 0)
    assert rules.rule(request, approval, grants, Usage()).verdict is Verdict.WAIT
    assert rules.rule(request, None, grants, Usage()).verdict is Verdict.ASK_HOST

    bobs_grants = rules.grants_from(approved(ASKS["a"], by="bob"))
    ruling = rules.rule(request, approval, bobs_grants, Usage())
    assert (ruling.verdict, ruling.approved_by) == (Verdict.PASS, "bob")


@pytest.mark.parametrize(
    ("usage", "bound"),
    [
        (Usage(in_conversation=32), "per_conversation"),
        (Usage(of_caller=256), "per_caller"),
        (Usage(size=(256 << 20) - 9), "bytes_per_caller"),
    ],
)
def test_each_bound_is_named(usage, bound):
    request = Request(call("c", (ASKS["a"],), size=10), "1", True)
    ruling = Rules(APPROVERS, SETTINGS, 0).rule(request, None, [], usage)
    assert (ruling.verdict, ruling.changes) == (Verdict.TOO_MANY, ())
    assert bound in ruling.why


@pytest.mark.parametrize(("conversation", "size"), [("", 1), ("", 16 << 20), ("c", 16 << 20)])
def test_a_flood_leaves_room_for_its_callers_other_conversations(conversation, size):
    def opens(conversation, usage):
        request = Request(call(conversation, (ASKS["a"],), size=size), "1", True)
        return Rules(APPROVERS, SETTINGS, 0).rule(request, None, [], usage).verdict is Verdict.WAIT

    held = 0
    while opens(conversation, Usage(held, held, held * size, held * size)):
        held += 1
    assert held >= 8
    assert opens("other", Usage(of_caller=held, size=held * size))
