"""ApprovalService: approvers list, watch and answer approvals, and manage grants."""

import asyncio
from collections.abc import Sequence

from hookgate._protocol import wire
from hookgate.v1 import approval_pb2
from hookgate_broker.approvals import encode
from hookgate_broker.approvals.inbox import Inbox
from hookgate_broker.approvals.model import Approval
from hookgate_broker.config.credentials import Identity
from hookgate_broker.errors import Refusal
from hookgate_broker.server.grpc.interceptor import Context, admitted
from hookgate_broker.server.sessions import Sessions
from hookgate_broker.timed_wait import wait_at_most

_CHOICES = wire.words(approval_pb2.Choice)
_CHECK_SECONDS = 1.0  # How often a quiet watcher's credential is checked.
_MAX_BACKLOG = 50_000


class ApprovalService:
    """Serves approvers over gRPC. The interceptor has let in an approver or an admin."""

    def __init__(self, inbox: Inbox, sessions: Sessions) -> None:
        self._inbox = inbox
        self._sessions = sessions

    async def ListApprovals(
        self, request: approval_pb2.ListApprovalsRequest, context: Context
    ) -> approval_pb2.ListApprovalsResponse:
        page = await self._inbox.list(request.closed, request.limit, request.offset)
        approvals = map(encode.approval, page.approvals)
        return approval_pb2.ListApprovalsResponse(approvals=approvals, total=page.total)

    async def GetApproval(
        self, request: approval_pb2.GetApprovalRequest, context: Context
    ) -> approval_pb2.GetApprovalResponse:
        if admitted.get().is_anonymous:
            raise Refusal("UNAUTHENTICATED", "a payload is shown only to a peer with a credential")
        shown = await self._inbox.get(request.id)
        return approval_pb2.GetApprovalResponse(
            approval=encode.approval(shown.approval),
            payload=shown.payload,
            original_payload=shown.original,
        )

    async def WatchApprovals(self, _: object, context: Context) -> None:
        """A slow reader gets each approval's latest state, so its backlog stays small."""
        identity = admitted.get()
        backlog: dict[str, Approval] = {}
        has_news = asyncio.Event()

        def follow(changed: list[Approval]) -> None:
            if len(backlog) <= _MAX_BACKLOG:
                backlog.update((approval.id, approval) for approval in changed)
            has_news.set()

        with self._inbox.feed.following(follow):
            await _send(context, await self._inbox.all_open())
            while True:
                await wait_at_most(has_news, _CHECK_SECONDS)
                has_news.clear()
                if not self._sessions.is_current(identity):
                    raise Refusal("UNAUTHENTICATED", "the broker no longer knows this credential")
                if len(backlog) > _MAX_BACKLOG:
                    raise Refusal("ABORTED", "the watcher has read too slowly: watch again")
                changed = list(backlog.values())
                backlog.clear()
                if changed:
                    await _send(context, changed)

    async def AnswerApproval(
        self, request: approval_pb2.AnswerApprovalRequest, context: Context
    ) -> approval_pb2.AnswerApprovalResponse:
        approver = _approver(admitted.get())
        if request.choice not in _CHOICES:
            raise Refusal("INVALID_ARGUMENT", "the request has no choice")
        approval = await self._inbox.answer(
            request.id, request.digest, approver, _CHOICES[request.choice], request.comment
        )
        return approval_pb2.AnswerApprovalResponse(approval=encode.approval(approval))

    async def ListGrants(self, _: object, context: Context) -> approval_pb2.ListGrantsResponse:
        return approval_pb2.ListGrantsResponse(grants=map(encode.grant, await self._inbox.grants()))

    async def RevokeGrant(
        self, request: approval_pb2.RevokeGrantRequest, context: Context
    ) -> approval_pb2.RevokeGrantResponse:
        await self._inbox.revoke(request.id, _approver(admitted.get()))
        return approval_pb2.RevokeGrantResponse()


def _approver(identity: Identity) -> str:
    if identity.role != "approver":
        raise Refusal("PERMISSION_DENIED", "only an approver may do this, and an admin is not one")
    return identity.name


async def _send(context: Context, approvals: Sequence[Approval]) -> None:
    """Sends at least one frame, and none that a client's default limit would refuse."""
    frame = approval_pb2.WatchApprovalsResponse()
    size = 0
    for approval in approvals:
        if size > wire.FRAME_BYTES:
            await context.write(frame)
            frame = approval_pb2.WatchApprovalsResponse()
            size = 0
        message = encode.approval(approval)
        frame.approvals.append(message)
        size += message.ByteSize()
    await context.write(frame)
