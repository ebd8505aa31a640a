"""An approver that is a program: it approves small refunds, and leaves all else to people.

It uses only the generated stubs, so it can be rewritten in any language. A chat bot has the same
shape: watch, show the whole call, and answer with the digest of what was shown.

    hookgate approver add refunds --token-file bot.token
    python approver_bot.py unix:$HOME/.hookgate/gate.sock bot.token
"""

import json
import sys
import time
from pathlib import Path

import grpc

from hookgate.v1 import approval_pb2, approval_pb2_grpc, event_pb2

LIMIT = 50

address, token_file = sys.argv[1:]
# Beyond this machine, use grpc.secure_channel.
service = approval_pb2_grpc.ApprovalServiceStub(grpc.insecure_channel(address))
login = [("authorization", f"Bearer {Path(token_file).read_text().strip()}")]


def consider(approval: approval_pb2.Approval) -> None:
    if approval.state != event_pb2.APPROVAL_STATE_OPEN or approval.tool != "refund":
        return
    # An answer covers every ask that this approver may answer, so it must know them all.
    if any(ask.rule != "refund" for ask in approval.asks):
        return
    shown = service.GetApproval(approval_pb2.GetApprovalRequest(id=approval.id), metadata=login)
    if not shown.payload:  # It has ended meanwhile.
        return
    amount = json.loads(shown.payload)["parameters"].get("amount")
    if type(amount) in (int, float) and 0 < amount <= LIMIT:
        answer = approval_pb2.AnswerApprovalRequest(
            id=approval.id, digest=shown.approval.digest, choice=approval_pb2.CHOICE_APPROVE
        )
        service.AnswerApproval(answer, metadata=login)
        print(f"approved {approval.id}", flush=True)


while True:
    try:
        # The stream begins with the approvals that are open, so none is missed after a restart.
        for frame in service.WatchApprovals(approval_pb2.WatchApprovalsRequest(), metadata=login):
            for approval in frame.approvals:
                try:
                    consider(approval)
                except grpc.RpcError as error:  # For example, a person has answered first.
                    print(f"left {approval.id}: {error.details()}", flush=True)
    except grpc.RpcError as error:
        if error.code() != grpc.StatusCode.UNAVAILABLE:
            sys.exit(error.details())
    time.sleep(1)
