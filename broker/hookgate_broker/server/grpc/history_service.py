"""HistoryService: what the console shows, for any program that may read it."""

import asyncio
from collections.abc import Awaitable, Callable

from hookgate.v1 import history_pb2
from hookgate_broker.errors import Refusal
from hookgate_broker.history.history import History
from hookgate_broker.server.grpc.interceptor import Context, admitted
from hookgate_broker.server.sessions import Sessions
from hookgate_broker.timed_wait import wait_at_most

_CHECK_SECONDS = 1.0


class HistoryService:
    """Serves the history over gRPC. The interceptor has let in only admins and approvers."""

    def __init__(
        self,
        history: History,
        sessions: Sessions,
        status: Callable[[], Awaitable[history_pb2.GetStatusResponse]],
    ) -> None:
        self._history = history
        self._sessions = sessions
        self._status = status

    async def ListDecisions(
        self, request: history_pb2.ListDecisionsRequest, _: Context
    ) -> history_pb2.ListDecisionsResponse:
        return await self._history.list_decisions(request)

    async def GetDecision(
        self, request: history_pb2.GetDecisionRequest, _: Context
    ) -> history_pb2.GetDecisionResponse:
        return await self._history.get_decision(request)

    async def GetConversation(
        self, request: history_pb2.GetConversationRequest, _: Context
    ) -> history_pb2.GetConversationResponse:
        return await self._history.get_conversation(request)

    async def ListChoices(self, request: object, _: Context) -> history_pb2.ListChoicesResponse:
        return await self._history.list_choices()

    async def Report(
        self, request: history_pb2.ReportRequest, _: Context
    ) -> history_pb2.ReportResponse:
        return await self._history.report(request)

    async def GetStatus(self, request: object, _: Context) -> history_pb2.GetStatusResponse:
        return await self._status()

    async def WatchHistory(self, request: object, context: Context) -> None:
        identity = admitted.get()
        has_changed = asyncio.Event()
        has_changed.set()
        with self._history.following(has_changed.set):
            while self._sessions.is_current(identity):
                if has_changed.is_set():
                    has_changed.clear()
                    await context.write(history_pb2.WatchHistoryResponse())
                await wait_at_most(has_changed, _CHECK_SECONDS)
        raise Refusal("UNAUTHENTICATED", "the broker no longer knows this credential")
