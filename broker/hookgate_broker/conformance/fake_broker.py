"""A stand-in for the broker, and the plugin process under test."""

import asyncio
import os
import secrets
import signal
import time
from collections import deque
from collections.abc import Callable
from typing import Any

import grpc

from hookgate._protocol import wire
from hookgate._protocol.address import Address
from hookgate._protocol.environment import stripped
from hookgate.v1 import plugin_pb2, plugin_pb2_grpc
from hookgate_broker.config.model import Config, PluginTable
from hookgate_broker.conformance.stream import Stream
from hookgate_broker.errors import Refusal
from hookgate_broker.lifecycle.process import Child, environment
from hookgate_broker.plugins import subscriptions
from hookgate_broker.server.grpc import server
from hookgate_broker.server.grpc.interceptor import Context

_PLUGIN_ID = "conformance"
_HOOKS = "before_tool_call", "message_received"
_CONFIG = Config()
_POLL_SECONDS = 0.005
# A crash closes the stream first. On a busy machine, the process ends well after that.
_EXIT_SECONDS = 5


class Fault(Exception):
    """What the plugin did wrong."""


class CannotStart(Exception):
    """The command cannot be run at all."""


class FakeBroker:
    """Starts the plugin under test, and plays the broker's part in whatever way a check asks.

    `stream` is the one in use, if any. Every wait on the plugin ends within `timeout`.
    """

    def __init__(self, argv: tuple[str, ...], address: Address, timeout: float) -> None:
        self.timeout = timeout
        self.child: Child | None = None
        self.stream: Stream | None = None
        self.arrivals: deque[Stream] = deque()
        self._argv = argv
        self._address = address
        self._token = ""
        self._server: grpc.aio.Server | None = None

    async def Attach(self, _: object, context: Context) -> None:
        assert self.child
        stream = Stream(context, self.child.output.append)
        self.arrivals.append(stream)
        await stream.serve()

    async def listen(self) -> None:
        limit = wire.max_frame_bytes(_CONFIG.limits.payload_bytes)
        options = [*server.OPTIONS, ("grpc.max_receive_message_length", limit)]
        self._server = grpc.aio.server(options=options)
        plugin_pb2_grpc.add_PluginServiceServicer_to_server(self, self._server)
        server.bind(self._server, self._address, lambda: _CONFIG)
        await self._server.start()

    async def vanish(self) -> None:
        """Drops every connection and stops listening, as a broker that is killed does."""
        if self._server:
            await self._server.stop(None)
        self._server = None
        self.stream = None
        self.arrivals.clear()

    async def reset(self) -> None:
        """Ends the process, so that the next check starts with a new one."""
        if self.child:
            self.child.send(signal.SIGKILL)
            await self.child.exited
        await self.vanish()
        self.child = None

    @property
    def exit_code(self) -> int | None:
        return self.child.exited.result() if self.child and self.child.exited.done() else None

    async def until(
        self, done: Callable[[], object], what: str, timeout: float | None = None
    ) -> None:
        """Waits for `what`, and raises Fault once it cannot come."""
        timeout = timeout or self.timeout
        deadline = time.monotonic() + timeout
        while True:
            if self.stream and self.stream.fault:
                raise Fault(self.stream.fault)
            if done():
                return
            if self.stream and self.stream.closed:
                assert self.child
                await asyncio.wait([self.child.exited], timeout=min(timeout, _EXIT_SECONDS))
                if self.exit_code is None:
                    raise Fault(f"it closed the stream before {what}")
            if self.exit_code is not None:
                raise Fault(f"it exited with {self.exit_code} before {what}")
            if time.monotonic() > deadline:
                raise Fault(f"{timeout:g} s passed without {what}")
            await asyncio.sleep(_POLL_SECONDS)

    async def send(self, **fields: Any) -> None:
        await self.write(plugin_pb2.AttachResponse(**fields))

    async def write(self, frame: plugin_pb2.AttachResponse) -> None:
        assert self.stream
        try:
            await asyncio.wait_for(self.stream.write(frame), self.timeout)
        except TimeoutError:
            raise Fault(f"it did not read a frame within {self.timeout:g} s") from None

    def hang_up(self, code: grpc.StatusCode, message: str = "") -> None:
        assert self.stream
        self.stream.end(code, message)
        self.stream = None

    async def attached(self) -> Stream:
        """The stream in use, or else the next one, once it is accepted."""
        if self.stream:
            return self.stream
        stream = await self.registered()
        await self.send(accepted=stream.accepted())
        return stream

    async def registered(self) -> Stream:
        """The next stream, not yet accepted. Starts the plugin if it is not running."""
        timeout = self.timeout
        if not self.child:
            await self._start()
            # As under a real broker, a new process has this long to register, not only to connect.
            timeout = max(timeout, _CONFIG.broker.start_timeout)
        await self.until(lambda: self.arrivals, "a call to Attach at $HOOKGATE_ADDRESS", timeout)
        stream = self.arrivals.popleft()
        self.stream = stream
        scheme, _, token = str(stream.authorization).partition(" ")
        if (scheme.lower(), token.strip()) != ("bearer", self._token):
            raise Fault('its metadata lacks "authorization: Bearer $HOOKGATE_TOKEN"')
        await self.until(lambda: stream.register, "its `register`", timeout)
        assert stream.register
        if stream.register.id != _PLUGIN_ID:
            raise Fault(f"it registered as {stream.register.id!r:.80}, not as $HOOKGATE_PLUGIN_ID")
        try:
            subscriptions.check(stream.register, PluginTable(), _CONFIG)
        except Refusal as refusal:
            raise Fault(f"a broker would refuse it: {refusal}") from None
        for hook in _HOOKS:
            if not stream.handler(hook):
                raise Fault(f"the test behaviour needs a KIND_ON handler on all of {hook}")
        return stream

    async def _start(self) -> None:
        await self.listen()
        self._token = secrets.token_urlsafe(32)
        env = {
            # More than a broker passes on, since toolchains need their variables.
            **stripped(),
            **environment(_PLUGIN_ID, PluginTable(), _CONFIG),
            "HOOKGATE_ADDRESS": str(self._address),
            "HOOKGATE_TOKEN": self._token,
        }
        try:
            self.child = Child(_PLUGIN_ID, self._argv, os.getcwd(), env)
        except OSError as error:
            raise CannotStart(f"cannot run {self._argv[0]}: {error.strerror}") from None
