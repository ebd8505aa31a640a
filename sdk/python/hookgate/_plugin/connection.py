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
_FIRST_BACKOFF = 0.02
_MAX_BACKOFF = 0.5
_HANDSHAKE_SECONDS = 10
_RESOLVE_SECONDS = 1
_LOG_BACKLOG_BYTES = 4 << 20


def run(
    plugin: Declaration, address: str | list[str] | None, credentials: Credentials | None
) -> None:
    """Serves until a signal stops the plugin. Exits with a message if it cannot serve."""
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
    plugin.logger.setLevel(plugin.logger.level or logging.INFO)
    if not supervised:  # A broker that started the plugin reports its connections itself.
        _log.setLevel(_log.level or logging.INFO)
    try:
        process_tuning.run(attachment.serve(supervised))
    except Refused as error:
        sys.exit(f"the broker refused plugin {plugin.id!r}: {error}")
    except SettingsFailed as error:
        sys.exit(f"plugin {plugin.id!r} exits: {error}")
    except _Fatal as error:
        sys.exit(f"plugin {plugin.id!r} {error}")


class _Ending(NamedTuple):
    """How one stream ended. `refused` means that the broker will not have this plugin."""

    why: str
    accepted: bool = False
    refused: bool = False


class _Fatal(Exception):
    """Ends the process. The text follows the plugin's id."""


class Attachment:
    """A plugin's streams to all its brokers.

    One task for each address resolves it again and again. One task for each broker, a session,
    opens a stream to it, and opens another with backoff whenever that stream ends.
    """

    def __init__(
        self, plugin: Declaration, addresses: list[Address], credentials: Credentials
    ) -> None:
        self._plugin = plugin
        self._addresses = addresses
        self._credentials = credentials
        self._wanted: dict[Address, list[Target]] = {}
        # By endpoint, since two addresses may name one broker.
        self._sessions: dict[str, asyncio.Task[None]] = {}
        self._last_endings: dict[str, _Ending] = {}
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
        """Says goodbye to each broker, which ends the stream once its calls are answered."""
        if self._stopping:
            os._exit(1)  # A second signal: whoever sent it will not wait.
        self._stopping = True
        for follower in self._followers:
            follower.cancel()
        for endpoint, session in self._sessions.items():
            runner = self._accepted.get(endpoint)
            if runner:
                runner.outbox.frame().goodbye.SetInParent()
            elif endpoint not in self._registering:
                session.cancel()

    async def _follow(self, address: Address, group: asyncio.TaskGroup) -> None:
        """Starts a session for each broker that the address comes to name."""
        is_failing = False
        while True:
            try:
                self._wanted[address] = await resolve(address)
                is_failing = False
            except OSError as error:
                if not is_failing:
                    _log.warning("cannot resolve %s: %s; still trying", address, error)
                is_failing = True
            for target in self._wanted.setdefault(address, []):
                if target.endpoint not in self._sessions:
                    self._sessions[target.endpoint] = group.create_task(self._keep_attached(target))
            await asyncio.sleep(_RESOLVE_SECONDS)

    async def _keep_attached(self, target: Target) -> None:
        backoff = _FIRST_BACKOFF
        last_logged = None
        # A broker that has left DNS may still have hosts, so it is dropped only once it hangs up.
        while target in self._wanted[target.address]:
            ending = await self._attach(target)
            if self._stopping:
                break
            self._last_endings[target.endpoint] = ending
            self._exit_if_refused()
            if ending.accepted:
                backoff = _FIRST_BACKOFF
            if ending.accepted or ending.why != last_logged:
                _log.warning("not attached to %s: %s; still trying", target, ending.why)
                last_logged = ending.why
            await asyncio.sleep(backoff * random.uniform(0.5, 1))
            backoff = min(backoff * 2, _MAX_BACKOFF)
        del self._sessions[target.endpoint]
        self._last_endings.pop(target.endpoint, None)

    def _exit_if_refused(self) -> None:
        """Raises Refused if no broker is likely to accept the plugin.

        Brokers' configs differ during a rollout, so one refusal must not cost the others a guard.
        A plugin that was once accepted exits only when every broker refuses it.
        """
        all_resolved = len(self._wanted) == len(self._addresses)
        all_tried = self._last_endings.keys() == self._sessions.keys()
        if self._accepted or not (all_resolved and all_tried):
            return
        reasons = [ending.why for ending in self._last_endings.values() if ending.refused]
        all_refuse = len(reasons) == len(self._sessions)
        if reasons and (all_refuse or not self._was_accepted):
            raise Refused(reasons[0])

    async def _attach(self, target: Target) -> _Ending:
        """Serves one stream."""
        try:
            metadata = call_metadata(self._credentials)
            channel = open_channel(target, self._credentials)
        except (OSError, ValueError) as error:
            if not self._was_accepted:
                raise _Fatal(f"cannot read its credentials: {error}") from None
            return _Ending(str(error))
        runner = Runner(self._plugin)
        source_code.forget()  # The registration was the last to need it.
        accepted = False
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
                        accepted = True
                        self._was_accepted = True
                        self._accepted[target.endpoint] = runner
                        _log.info("plugin %r is attached to %s", self._plugin.id, target)
                        if self._stopping:
                            runner.outbox.frame().goodbye.SetInParent()
            return _Ending("the broker ended the stream", accepted=accepted)
        except grpc.aio.AioRpcError as error:
            if error.code() is grpc.StatusCode.ABORTED and runner.stuck:
                # Only a new process gets the threads back.
                raise _Fatal("exits: stuck handlers hold all its threads") from None
            # The broker may not have noticed yet that our own last stream is dead.
            own_stream = error.code() is grpc.StatusCode.ALREADY_EXISTS and self._was_accepted
            refused = error.code() in _REFUSALS and not own_stream
            return _Ending(explain(error), accepted=accepted, refused=refused)
        except TimeoutError as error:
            return _Ending(explain(error), accepted=accepted)
        finally:
            self._registering.discard(target.endpoint)
            self._accepted.pop(target.endpoint, None)
            runner.close()
            await channel.close()

    def _forward(
        self, loop: asyncio.AbstractEventLoop, record: logging.LogRecord, supervised: bool
    ) -> bool:
        """Sends a record to a broker, and says whether to show it here too."""
        runners = list(self._accepted.values())  # A copy, since any thread may log.
        if not runners or runners[0].outbox.size >= _LOG_BACKLOG_BYTES:
            return True
        # Python's levels are ten times the proto's.
        level = min(max(record.levelno // 10, plugin_pb2.LEVEL_DEBUG), plugin_pb2.LEVEL_ERROR)
        message = wire.text(logging.Formatter().format(record)[: wire.MAX_REASON])
        loop.call_soon_threadsafe(_send_log, runners[0], level, message)
        return not supervised  # A supervised plugin's output goes to the same log.


def _send_log(runner: Runner, level: int, message: str) -> None:
    runner.outbox.frame(len(message)).logs.add(level=level, message=message)
