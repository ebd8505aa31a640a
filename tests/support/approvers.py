"""Approvers for tests: their lines in a config, and a client on the generated stubs."""

import base64
import json

import grpc

from hookgate.v1 import approval_pb2, approval_pb2_grpc
from rig import wait_until

CHOICES = {
    "approve": approval_pb2.CHOICE_APPROVE,
    "grant": approval_pb2.CHOICE_GRANT,
    "deny": approval_pb2.CHOICE_DENY,
}


def token_of(name):
    return f"token-of-{name}-0123456789"


def entry(rig, name, groups=(), section="approvers"):
    """Writes the token's file, and returns the table for the config."""
    rig.write(f"{name}.token", token_of(name))
    table = f'\n[{section}.{name}]\ntoken_file = "{name}.token"\n'
    return table + (f"groups = {json.dumps(list(groups))}\n" if groups else "")


def basic(name, passphrase):
    return "Basic " + base64.b64encode(f"{name}:{passphrase}".encode()).decode()


class Approver:
    """Calls the approvers' service. With no name and no authorization, it shows no credential."""

    def __init__(self, address, name=None, authorization=None):
        self.address = address
        authorization = authorization or (name and f"Bearer {token_of(name)}")
        self.metadata = [("authorization", authorization)] if authorization else []

    def channel(self):
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1)]
        return grpc.insecure_channel(self.address, options)

    def call(self, method, **fields):
        request = getattr(approval_pb2, f"{method}Request")(**fields)
        with self.channel() as channel:
            stub = approval_pb2_grpc.ApprovalServiceStub(channel)
            response = getattr(stub, method)(request, metadata=self.metadata, timeout=30)
            return next(response) if method == "WatchApprovals" else response

    def get(self, approval_id):
        return self.call("GetApproval", id=approval_id)

    def open(self, conversation=None):
        approvals = self.call("ListApprovals", limit=1000).approvals
        return [one for one in approvals if conversation in (None, one.conversation)]

    def next(self, conversation=None):
        """Waits for an open approval."""
        return wait_until(lambda: self.open(conversation))[0]

    def answer(self, approval_id, choice="approve", comment="", digest=None):
        digest = digest or self.get(approval_id).approval.digest
        fields = {"digest": digest, "choice": CHOICES[choice], "comment": comment}
        return self.call("AnswerApproval", id=approval_id, **fields).approval
