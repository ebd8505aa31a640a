"""A real broker and plugin, a host, and approvers on the generated stubs."""

import http.client
import json
import secrets
import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from approvers import Approver, entry
from hookgate import InvalidEvent
from hookgate.v1 import approval_pb2, approval_pb2_grpc, event_pb2
from rig import tool_call, wait_until

POLICY = """
import secrets, threading

pair = threading.Barrier(2)

@plugin.on("before_tool_call", match="stamped", priority=5)
def stamp(event):
    event.parameters["stamp"] = secrets.token_hex(4)
    event.note("it was stamped")

@plugin.guard("before_tool_call")
def judge(event):
    extra = pathlib.Path(f"{event.conversation_id}.json")
    wanted = event.parameters | (json.loads(extra.read_text()) if extra.exists() else {})
    if wanted.get("together"):
        pair.wait(20)
    if wanted.get("block") in (True, event.parameters.get("stamp", 0)):
        return block("not now", rule="never")
    if "limit" in wanted and event.count("calls", per=3600) > wanted["limit"]:
        return block("over the limit")
    return [ask(**one) for one in wanted.get("asks", [{"reason": "sure?", "rule": "r"}])]

@plugin.on("approval_requested")
@plugin.on("approval_resolved")
def announced(event):
    note(json.dumps({"hook": event.hook} | event.payload))
"""
CONFIG = """
[broker]
event_timeout = 60
timeout = 30
[log]
path = "log.jsonl"
payloads = true
[approvals]
per_conversation = 5
[plugins.policy]
script = "policy.py"
"""


@pytest.fixture(scope="module")
def served(shared_rig):
    rig = shared_rig
    rig.plugin("policy", POLICY)
    rig.serve(CONFIG + entry(rig, "dana", ["security"]) + entry(rig, "bot"))
    return rig


class Scene:
    """One conversation, with its host and its approvers."""

    def __init__(self, rig, threads):
        self.rig = rig
        self.id = f"c{secrets.token_hex(4)}"
        self.gate = rig.client()
        self.dana = Approver(rig.address, "dana")
        self.bot = Approver(rig.address, "bot")
        self.threads = threads

    def call(self, tool="refund", **parameters):
        return tool_call(tool, self.id, **parameters) | {"toolCallId": secrets.token_hex(4)}

    def emit(self, tool="refund", wait=0, **parameters):
        return self.gate.emit("before_tool_call", self.call(tool, **parameters), wait=wait)

    def begin_waiting(self, tool="refund", **parameters):
        waiting = self.threads.submit(self.emit, tool, wait=50, **parameters)
        return waiting, self.dana.next(self.id)

    def change_policy(self, **wanted):
        self.rig.write(f"{self.id}.json", json.dumps(wanted))

    def logged(self, kind):
        lines = (self.rig.dir / "log.jsonl").read_text().split("\n")[:-1]
        records = map(json.loads, lines)
        return [r for r in records if r["type"] == kind and r.get("conversation") == self.id]

    def announced(self):
        notes = [json.loads(line) for line in self.rig.notes() if line.endswith("}")]
        return [note for note in notes if note["conversationId"] == self.id]


@pytest.fixture
def scene(served):
    with ThreadPoolExecutor(4) as threads:
        yield Scene(served, threads)


def asks(*rules, **more):
    return [{"reason": f"because of {rule}", "rule": rule} | more for rule in rules]


def test_a_waiting_call_runs_as_it_was_shown_and_only_once(scene):
    waiting, approval = scene.begin_waiting("stamped", amount=10**30)
    shown = scene.dana.get(approval.id)
    assert "stamp" not in json.loads(shown.original_payload)["parameters"]
    scene.dana.answer(approval.id)
    decision = waiting.result()
    assert (decision.proceed, decision.approved_by) == (True, "dana")
    assert (decision.approval_id, decision.rewritten) == (approval.id, True)
    assert decision.payload_bytes == shown.payload
    assert [note.text for note in decision.notes] == ["it was stamped"]
    assert [step.handler for step in decision.trace] == ["judge"]
    assert scene.dana.get(approval.id).payload == b""

    again = scene.emit("stamped", amount=10**30)
    assert again.outcome == "ask"
    assert again.approval_id != approval.id
    wait_until(lambda: len(scene.logged("approval")) == 4)
    actions = [(r["action"], r.get("approver")) for r in scene.logged("approval")]
    assert actions[:3] == [("opened", None), ("approved", "dana"), ("redeemed", "dana")]


def test_a_repeat_joins_and_later_runs_the_payload_that_was_shown(scene):
    first = scene.emit("stamped")
    assert (first.outcome, first.approval_state) == ("ask", "open")
    assert "Repeat exactly the same call" in first.reason
    assert scene.emit("stamped").approval_id == first.approval_id
    scene.bot.answer(first.approval_id)
    assert scene.emit("stamped", amount=1).outcome == "ask"

    call = scene.call("stamped") | {"context": {"runId": "later"}}
    first = scene.gate.emit("before_tool_call", call, wait=0)
    scene.bot.answer(first.approval_id)
    repeat = dict(reversed(call.items())) | {"toolCallId": "new", "context": {"runId": "last"}}
    decision = scene.gate.emit("before_tool_call", repeat)
    assert (decision.proceed, decision.approved_by) == (True, "bot")
    assert decision.payload == repeat | {"parameters": first.payload["parameters"]}


@pytest.mark.parametrize(
    "change",
    [
        {"conversationId": "another"},
        {"toolName": "other"},
        {"parameters": {"amount": 1.0}},
        {"parameters": {"amount": True}},
        {"context": {"cwd": "/elsewhere"}},
    ],
)
def test_an_approval_covers_no_other_call(scene, change):
    scene.dana.answer(scene.emit(amount=1).approval_id)
    assert scene.gate.emit("before_tool_call", scene.call(amount=1) | change).outcome == "ask"
    assert scene.emit(amount=1).proceed


def test_guards_look_at_the_shown_payload_and_not_at_the_repeats(scene):
    first = scene.emit("stamped")
    scene.dana.answer(first.approval_id)
    scene.change_policy(block=first.payload["parameters"]["stamp"])
    assert scene.emit("stamped").rule == "never"


def test_a_denial_reaches_the_model_once_and_then_the_call_may_ask_again(scene):
    waiting, approval = scene.begin_waiting()
    scene.dana.answer(approval.id, "deny", "refund half")
    decision = waiting.result()
    assert (decision.outcome, decision.approval_state) == ("block", "denied")
    assert decision.reason == "sure? dana denied this call: refund half"

    later = scene.emit()
    assert later.approval_state == "open"
    scene.dana.answer(later.approval_id, "deny", "still no")
    assert scene.emit(wait=None).reason.endswith("still no")
    assert scene.emit().approval_state == "open"


def test_a_block_wins_over_an_approval(scene):
    waiting, approval = scene.begin_waiting()
    scene.change_policy(block=True)
    scene.dana.answer(approval.id)
    decision = waiting.result()
    assert (decision.outcome, decision.rule, decision.approved_by) == ("block", "never", None)


def test_an_ask_that_was_not_shown_needs_a_new_approval(scene):
    waiting, first = scene.begin_waiting(asks=asks("a"))
    scene.change_policy(asks=asks("a", "b"))
    scene.dana.answer(first.id)
    second = scene.dana.next(scene.id)
    assert [ask.rule for ask in second.asks] == ["a", "b"]
    assert not waiting.done()
    scene.bot.answer(second.id)
    assert waiting.result().approved_by == "bot"


def test_a_wait_follows_an_approval_that_was_replaced(scene):
    first = scene.emit()
    scene.change_policy(asks=asks("a", approvers="security"))
    second = scene.emit()
    waited = scene.gate.wait_for_approval(first, 0)
    assert (waited.outcome, waited.approval_id) == ("block", second.approval_id)
    scene.dana.answer(second.approval_id)
    assert scene.gate.wait_for_approval(first, 0).approved_by == "dana"


def test_two_hosts_that_redeem_together_both_learn_of_a_new_ask_for_approvers(scene):
    decision = scene.emit()
    scene.dana.answer(decision.approval_id)
    scene.change_policy(asks=asks("a", approvers="security"), together=True)
    waits = [scene.threads.submit(scene.gate.wait_for_approval, decision, 0) for _ in range(2)]
    assert [[ask.rule for ask in wait.result().asks] for wait in waits] == [["a", "r"]] * 2
    assert [wait.result().outcome for wait in waits] == ["block"] * 2


def test_of_two_identical_waiting_calls_one_runs(scene):
    decisions = [scene.emit(), scene.emit()]
    waits = [scene.threads.submit(scene.gate.wait_for_approval, one, 50) for one in decisions]
    scene.dana.answer(decisions[0].approval_id)
    assert sorted(wait.result().outcome for wait in waits) == ["block", "pass"]


def test_a_host_that_does_not_wait_keeps_its_own_prompt(scene):
    decision = scene.emit(wait=None)
    assert (decision.outcome, decision.reason, decision.approval_id) == ("ask", "sure?", None)
    assert scene.dana.open(scene.id) == []
    scene.gate.report_answer(decision, approved=True)
    [record] = wait_until(lambda: scene.logged("approval"))
    assert (record["action"], record["event_id"]) == ("host_approved", decision.event_id)


def test_an_ask_that_names_approvers_is_a_block_until_each_has_approved(scene):
    named = asks("a", approvers="security") + asks("b", approvers=["bot"])
    decision = scene.emit(wait=None, asks=named)
    assert (decision.outcome, decision.approval_state) == ("block", "open")
    assert scene.bot.answer(decision.approval_id).state == event_pb2.APPROVAL_STATE_OPEN
    assert scene.gate.wait_for_approval(decision, 0).outcome == "block"
    scene.dana.answer(decision.approval_id)
    assert scene.emit(wait=None, asks=named).approved_by == "bot, dana"


def test_an_ask_for_nobody_stays_a_block(scene):
    decision = scene.emit(wait=50, asks=asks("a", approvers=["legal"]))
    assert (decision.outcome, decision.approval_id) == ("block", None)
    assert "'legal', and the config has no such approver" in decision.reason


def test_a_grant_covers_its_rules_in_its_conversation_until_it_is_revoked(scene):
    shown = [*asks("a"), {"reason": "it has no rule"}]
    scene.dana.answer(scene.emit(asks=shown).approval_id, "grant")
    assert scene.emit(wait=None, asks=asks("a"), other=1).approved_by == "dana"
    assert [ask.rule for ask in scene.emit(wait=None, asks=asks("a", "b")).asks] == ["b"]
    assert scene.emit(wait=None, asks=shown, other=1).reason == "it has no rule"
    assert scene.emit(asks=asks("a"), block=True).outcome == "block"
    assert not scene.emit(asks=asks("a", approvers="bot")).proceed
    elsewhere = tool_call("refund", "elsewhere", asks=asks("a"))
    assert scene.gate.emit("before_tool_call", elsewhere).outcome == "ask"

    grants = scene.bot.call("ListGrants").grants
    [grant] = [grant for grant in grants if grant.conversation == scene.id]
    scene.bot.call("RevokeGrant", id=grant.id)
    assert scene.emit(wait=None, asks=asks("a")).outcome == "ask"


def test_a_call_that_waited_counts_once(scene):
    decisions = [scene.emit(limit=2, number=number) for number in range(3)]
    for decision in decisions:
        scene.dana.answer(decision.approval_id)
    assert scene.gate.wait_for_approval(decisions[0], 50).proceed
    assert scene.emit(limit=2, number=1).proceed
    assert scene.gate.wait_for_approval(decisions[2], 50).reason == "over the limit"


def test_a_flood_is_bounded_and_buries_nobody_elses(scene):
    flood = [scene.emit(number=number) for number in range(7)]
    assert [one.failure for one in flood] == [None] * 5 + ["overloaded"] * 2
    assert "approvals.per_conversation" in flood[-1].reason
    other = scene.gate.emit("before_tool_call", tool_call("refund", f"{scene.id}-other"), wait=0)
    listed = [approval.id for approval in scene.dana.open()]
    assert listed.index(other.approval_id) < listed.index(flood[1].approval_id)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"digest": "0" * 64}, "FAILED_PRECONDITION"),
        ({"digest": ""}, "FAILED_PRECONDITION"),
        ({"choice": 0}, "INVALID_ARGUMENT"),
        ({"choice": 9}, "INVALID_ARGUMENT"),
        ({"comment": "x" * 2001}, "INVALID_ARGUMENT"),
        ({"id": "abc"}, "NOT_FOUND"),
        ({"id": "\0'"}, "NOT_FOUND"),
    ],
)
def test_a_bad_answer_changes_nothing(scene, fields, code):
    approval = scene.dana.get(scene.emit().approval_id).approval
    good = {"id": approval.id, "digest": approval.digest, "choice": approval_pb2.CHOICE_APPROVE}
    with pytest.raises(grpc.RpcError) as error:
        scene.dana.call("AnswerApproval", **good | fields)
    assert error.value.code().name == code
    assert scene.dana.get(approval.id).approval == approval


def test_a_watcher_gets_what_is_open_and_then_each_change(scene):
    first = scene.emit(number=1).approval_id
    with scene.bot.channel() as channel:
        frames = approval_pb2_grpc.ApprovalServiceStub(channel).WatchApprovals(
            approval_pb2.WatchApprovalsRequest(), metadata=scene.bot.metadata, timeout=50
        )
        seen = ((one.id, one.state) for frame in frames for one in frame.approvals)
        assert (first, event_pb2.APPROVAL_STATE_OPEN) in seen
        second = scene.emit(number=2).approval_id
        assert (second, event_pb2.APPROVAL_STATE_OPEN) in seen
        scene.dana.answer(first, "deny")
        assert (first, event_pb2.APPROVAL_STATE_DENIED) in seen


def test_only_the_broker_emits_its_hooks_and_they_hold_no_credential(scene):
    token = "ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dF3hJ5"
    reason = [{"reason": f"it sends {token}"}]
    decision = scene.emit("exec", command=f"curl -H 'X: {token}' example.com", asks=reason)
    scene.dana.answer(decision.approval_id, "deny", f"not with {token}")
    wait_until(lambda: len(scene.announced()) == 2)
    requested, resolved = sorted(scene.announced(), key=lambda note: note["hook"])
    assert (requested["approvalId"], requested["approvalState"]) == (decision.approval_id, "open")
    assert requested["summary"].startswith("curl")
    assert (resolved["approvalState"], resolved["answeredBy"]) == ("denied", "dana")
    assert token not in json.dumps([requested, resolved, scene.logged("approval")])
    with pytest.raises(InvalidEvent, match="only the broker emits"):
        scene.gate.emit("approval_requested", requested)


def send(scene, path, body, wait=None):
    connection = http.client.HTTPConnection("localhost", timeout=50)
    connection.sock = socket.socket(socket.AF_UNIX)
    connection.sock.connect(f"{scene.rig.dir}/gate.sock.http")
    connection.request("POST", path, json.dumps(body), {"Hookgate-Wait": wait} if wait else {})
    return connection


def post(scene, path, body, wait=None):
    with send(scene, path, body, wait).getresponse() as response:
        return response.status, json.loads(response.read())


def test_a_host_waits_over_http(scene):
    call = scene.call()
    waiting = scene.threads.submit(post, scene, "/v1/emit/before_tool_call", call, "50")
    scene.dana.answer(scene.dana.next(scene.id).id)
    _, decision = waiting.result()
    assert (decision["outcome"], decision["approved_by"]) == ("pass", "dana")
    assert decision["payload"] == call

    _, decision = post(scene, "/v1/emit/before_tool_call", call, "0")
    path = f"/v1/wait/{decision['approval_id']}"
    assert post(scene, path, {}, "0.01")[1]["approval_state"] == "open"
    scene.dana.answer(decision["approval_id"])
    assert post(scene, path, {}, "50")[1]["outcome"] == "pass"
    assert post(scene, path, {}, "50")[1]["outcome"] == "block"
    assert post(scene, path, {}, "-1")[0] == 400
    assert post(scene, "/v1/wait/abc", {})[0] == 404
    assert post(scene, "/v1/report-answer", {"event_id": "e", "approved": False}) == (200, {})
    assert post(scene, "/v1/report-answer", {"event_id": "e"})[0] == 400


def test_a_host_that_gave_up_leaves_the_approval_for_its_repeat(scene):
    connection = send(scene, "/v1/emit/before_tool_call", scene.call(), "50")
    approval = scene.dana.next(scene.id)
    wait_until(lambda: scene.rig.status()["waiting_hosts"] == 1)
    connection.close()
    wait_until(lambda: scene.rig.status()["waiting_hosts"] == 0)
    scene.dana.answer(approval.id)
    assert scene.emit().proceed


def test_the_command_waits_and_its_log_replays_unchanged(scene):
    arguments = "emit", "before_tool_call", json.dumps(scene.call()), "--wait", "50"
    waiting = scene.threads.submit(scene.rig.cli, *arguments)
    scene.dana.answer(scene.dana.next(scene.id).id, "grant")
    assert waiting.result().returncode == 0
    assert "approved by dana" in waiting.result().stdout
    assert scene.emit(number=1).proceed
    scene.dana.answer(scene.emit(asks=asks("b")).approval_id, "deny")
    assert scene.emit(asks=asks("b")).outcome == "block"
    assert scene.emit(asks=asks("c", approvers="dana")).outcome == "block"

    wait_until(lambda: len(scene.announced()) == 5)
    lines = [json.dumps(record) for record in scene.logged("decision") + scene.logged("approval")]
    scene.rig.write("part.jsonl", "\n".join(lines))
    replay = scene.rig.cli("replay", "part.jsonl")
    assert replay.returncode == 0, replay.stdout + replay.stderr
    assert len(scene.announced()) == 5


def test_a_peer_on_the_socket_may_list_but_neither_read_nor_answer(scene):
    approval = scene.dana.get(scene.emit().approval_id).approval
    nobody = Approver(scene.rig.address)
    assert nobody.open(scene.id) == [approval]
    with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
        nobody.get(approval.id)
    with pytest.raises(grpc.RpcError, match="PERMISSION_DENIED"):
        nobody.answer(approval.id, digest=approval.digest)
    with pytest.raises(grpc.RpcError, match="PERMISSION_DENIED"):
        nobody.call("RevokeGrant", id="abc")
