"""Keeps a plugin attached to every broker at its addresses."""

import asyncio
import logging
import os
import random
import signal
import sys
import threading
from typing import NamedTuple

import grpc

from hookgate._plugin import source_code
from hookgate._plugin.declaration import Declaration
from hookgate._plugin.runner import Runner
from hookgate._protocol import wire
from hookgate._protocol.address import Address, addresses
from hookgate._protocol.credentials import Credentials
from hookgate._protocol.errors import Refused, SettingsFailed
from hookgate._transport import process_tuning
from hookgate._transport.channel import (
    Target,
    call_metadata,
    explain,
    open_channel,
    resolve,
    writing,
)
from hookgate.v1 import plugin_pb2, plugin_pb2_grpc

_log = logging.getLogger("hookgate")

_REFUSALS = {
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.ALREADY_EXISTS,
}
_FIRST_BACKOFF, _MAX_BACKOFF = 0.02, 0.5
_HANDSHAKE_SECONDS = 10
_RESOLVE_SECONDS = 1
_LOG_BACKLOG_BYTES = 4 << 20


def run(
    plugin: Declaration, address: str | list[str] | None, credentials: Credentials | None
) -> None:
    try:
        plugin._check(list(source_code.callers()))
    except Refused as error:
        sys.exit(str(error))
    try:
        attachment = Attachment(plugin, addresses(address), credentials or Credentials())
    except ValueError as error:
        sys.exit(f"plugin {plugin.id!r} cannot start: {error}")
    supervised = "HOOKGATE_PLUGIN_ID" in os.environ
    logging.basicConfig(
        format="%(message)s" if supervised else "%(asctime)s %(levelname)s %(message)s"
    )
    for logger in (plugin.logger,) if supervised else (plugin.logger, _log):
        logger.setLevel(logger.level or logging.INFO)
    try:
        process_tuning.run(attachment.serve(supervised))
    except Refused as error:
        sys.exit(f"the broker refused plugin {plugin.id!r}: {error}")
    except SettingsFailed as error:
        sys.exit(f"plugin {plugin.id!r} exits: {error}")
    except _Fatal as error:
        sys.exit(f"plugin {plugin.id!r} {error}")


class _Ending(NamedTuple):
    accepted: bool
    refused: bool
    why: str


class _Fatal(Exception):
    """Ends the process. The text follows the plugin's id."""


class Attachment:
    def __init__(
        self, plugin: Declaration, addresses: list[Address], credentials: Credentials
    ) -> None:
        self._plugin = plugin
        self._addresses = addresses
        self._credentials = credentials
        self._wanted: dict[Address, list[Target]] = {}
        # By endpoint, since two addresses may name one broker.
        self._sessions: dict[str, asyncio.Task[None]] = {}
        self._refusals: dict[str, str | None] = {}  # How the last attempt ended, once one has.
        self._followers: list[asyncio.Task[None]] = []
        self._registering: set[str] = set()  # From here on, a broker may send calls.
        self._accepted: dict[str, Runner] = {}
        self._was_accepted = False
        self._stopping = False

    async def serve(self, supervised: bool) -> None:
        loop = asyncio.get_running_loop()
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                loop.add_signal_handler(number, self._stop)
        self._plugin.logger.addFilter(lambda record: self._forward(loop, record, supervised))
        try:
            async with asyncio.TaskGroup() as group:
                for address in self._addresses:
                    self._followers.append(group.create_task(self._follow(address, group)))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    def _stop(self) -> None:
        if self._stopping:
            os._exit(1)  # A second signal: whoever sent it will not wait.
        self._stopping = True
        for follower in self._followers:
            follower.cancel()
        for endpoint, session in self._sessions.items():
            if runner := self._accepted.get(endpoint):
                runner.outbox.frame().goodbye.SetInParent()
            elif endpoint not in self._registering:
                session.cancel()

    async def _follow(self, address: Address, group: asyncio.TaskGroup) -> None:
        """Starts a session for each broker that the address comes to name."""
        told = False
        while True:
            try:
                self._wanted[address], told = await resolve(address), False
            except OSError as error:
                if not told:
                    _log.warning("cannot resolve %s: %s; still trying", address, error)
                told = True
            for target in self._wanted.setdefault(address, []):
                if target.endpoint not in self._sessions:
                    self._sessions[target.endpoint] = group.create_task(self._keep_attached(target))
            await asyncio.sleep(_RESOLVE_SECONDS)

    async def _keep_attached(self, target: Target) -> None:
        # A broker that has left DNS may still have hosts, so it is dropped only once it hangs up.
        backoff, told = _FIRST_BACKOFF, ""
        while target in self._wanted[target.address]:
            accepted, refused, trouble = await self._attach(target)
            if self._stopping:
                break
            self._refusals[target.endpoint] = trouble if refused else None
            self._exit_if_refused()
            if accepted:
                backoff, told = _FIRST_BACKOFF, ""
            if trouble != told:
                _log.warning("not attached to %s: %s; still trying", target, trouble)
                told = trouble
            await asyncio.sleep(backoff * random.uniform(0.5, 1))
            backoff = min(backoff * 2, _MAX_BACKOFF)
        del self._sessions[target.endpoint]
        self._refusals.pop(target.endpoint, None)

    def _exit_if_refused(self) -> None:
        """Brokers' configs differ during a rollout, so one refusal must not cost the others a
        guard. A plugin that has been of use stays for as long as any broker may yet take it.
        """
        heard_all = len(self._wanted) == len(self._addresses) and (
            self._refusals.keys() == self._sessions.keys()
        )
        reasons = [reason for reason in self._refusals.values() if reason]
        hopeless = len(reasons) == len(self._sessions) or not self._was_accepted
        if reasons and heard_all and hopeless and not self._accepted:
            raise Refused(reasons[0])

    async def _attach(self, target: Target) -> _Ending:
        """Serves one stream."""
        try:
            metadata = call_metadata(self._credentials)
            channel = open_channel(target, self._credentials)
        except (OSError, ValueError) as error:
            if not self._was_accepted:
                raise _Fatal(f"cannot read its credentials: {error}") from None
            return _Ending(False, False, str(error))
        runner, accepted = Runner(self._plugin), False
        try:
            stream = plugin_pb2_grpc.PluginServiceStub(channel).Attach(metadata=metadata)
            # A refusal comes without headers. A write that raced with it would hide its status.
            async with asyncio.timeout(_HANDSHAKE_SECONDS):
                if not await stream.initial_metadata():
                    await stream.code()
            self._registering.add(target.endpoint)
            async with writing(runner.outbox, stream):
                while (frame := await stream.read()) is not grpc.aio.EOF:
                    runner.receive(frame)
                    if not accepted:
                        accepted = self._was_accepted = True
                        self._accepted[target.endpoint] = runner
                        _log.info("plugin %r is attached to %s", self._plugin.id, target)
                        if self._stopping:
                            runner.outbox.frame().goodbye.SetInParent()
            return _Ending(accepted, False, "the broker ended the stream")
        except grpc.aio.AioRpcError as error:
            if error.code() is grpc.StatusCode.ABORTED and runner.stuck:
                # Only a new process gets the threads back.
                raise _Fatal("exits: stuck handlers hold all its threads") from None
            # The broker may not have noticed yet that our own last stream is dead.
            own_stream = error.code() is grpc.StatusCode.ALREADY_EXISTS and self._was_accepted
            refused = error.code() in _REFUSALS and not own_stream
            return _Ending(accepted, refused, explain(error))
        except TimeoutError as error:
            return _Ending(accepted, False, explain(error))
        finally:
            self._registering.discard(target.endpoint)
            self._accepted.pop(target.endpoint, None)
            runner.close()
            await channel.close()

    def _forward(
        self, loop: asyncio.AbstractEventLoop, record: logging.LogRecord, supervised: bool
    ) -> bool:
        """Sends a record to a broker, and says whether to show it here too."""
        for runner in list(self._accepted.values())[:1]:
            if runner.outbox.size < _LOG_BACKLOG_BYTES:
                level = min(
                    max(record.levelno // 10, plugin_pb2.LEVEL_DEBUG), plugin_pb2.LEVEL_ERROR
                )
                message = wire.text(logging.Formatter().format(record)[: wire.MAX_REASON])
                loop.call_soon_threadsafe(_send_log, runner, level, message)
                return not supervised  # A supervised plugin's output goes to the same log.
        return True


def _send_log(runner: Runner, level: int, message: str) -> None:
    runner.outbox.frame(len(message)).logs.add(level=level, message=message)
