"""The worker for hookgate: a broker with its shipped defaults, through one public interface."""

import asyncio
import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any

import grpc
import psutil

from benchmarks import deployment, load
from benchmarks.case import Case
from benchmarks.deployment import HOOK, HOOKGATE, ROOT
from hookgate import AsyncClient, Client, Credentials, Decision
from hookgate.v1 import event_pb2, host_pb2, host_pb2_grpc
from hookgate_broker import Broker

PIPE = subprocess.PIPE
compact = json.JSONEncoder(separators=(",", ":")).encode


class Interfaces:
    """Each public method is a value of `Case.via`. It returns what measures a round."""

    def __init__(self, case: Case, stack: contextlib.AsyncExitStack) -> None:
        self._case, self._stack = case, stack
        self._directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hookgate-")))
        self._address = f"unix:{self._directory}/gate.sock"
        self._env = os.environ | {"HOOKGATE_ADDRESS": self._address}
        self._payload = {"toolName": "exec", "parameters": case.parameters()}

    def _serve(self, more: str = "") -> subprocess.Popen[bytes]:
        config = deployment.write_config(self._case, self._directory, more)
        return self._stack.enter_context(deployment.serve(config, self._address))

    def _confirm(self, passed: bool, steps: int) -> None:
        if not passed or steps != self._case.plugins:
            raise RuntimeError("the chain did not run in full")

    def _check(self, decision: Decision) -> None:
        self._confirm(decision.proceed, len(decision._wire.trace))  # Counted, not decoded.

    def _through(self, gate: AsyncClient | Broker) -> load.Emit:
        async def emit() -> None:
            self._check(await gate.emit(HOOK, self._payload))

        return emit

    def _measure(self, emit: load.Emit | load.Blocking) -> load.Measure:
        return partial(load.measure, emit, self._case)

    async def _client(self, credentials: Credentials | None = None) -> load.Emit:
        gate = AsyncClient(self._address, credentials=credentials)
        return self._through(await self._stack.enter_async_context(gate))

    async def _start(self, *command: object) -> asyncio.subprocess.Process:
        process = await asyncio.create_subprocess_exec(
            *map(str, command), stdin=PIPE, stdout=PIPE, env=self._env
        )
        self._stack.push_async_callback(process.communicate, b"")
        assert process.stdin
        self._stack.callback(process.stdin.close)
        return process

    async def async_client(self) -> load.Measure:
        self._serve()
        if self._case.hung:
            self._stack.callback(asyncio.create_task(_hang(self._address)).cancel)
            await asyncio.sleep(1)
        return self._measure(await self._client())

    async def beside_large(self) -> load.Measure:
        self._serve()
        emit = await self._client()
        host = await self._start(sys.executable, "-m", "benchmarks.large_host", self._case.beside)

        async def toggle() -> None:
            assert host.stdin and host.stdout
            host.stdin.write(b"\n")
            if not await host.stdout.readline():
                raise RuntimeError("the host of the large events failed")

        async def measure() -> dict[str, float]:
            await toggle()
            figures = await load.measure_steady(emit)
            await toggle()
            return figures

        return measure

    async def sync_client(self) -> load.Measure:
        self._serve()
        gate = self._stack.enter_context(Client(self._address))
        return self._measure(load.Blocking(lambda: self._check(gate.emit(HOOK, self._payload))))

    async def embedded(self) -> load.Measure:
        config = deployment.write_config(self._case, self._directory)
        broker = await self._stack.enter_async_context(Broker(config))
        await broker.ready()
        return self._measure(self._through(broker))

    async def tls(self) -> load.Measure:
        self._address, config, credentials = deployment.tls(self._directory)
        self._serve(config)
        return self._measure(await self._client(credentials))

    async def unary(self) -> load.Measure:
        self._serve()
        channel = await self._stack.enter_async_context(grpc.aio.insecure_channel(self._address))
        stub = host_pb2_grpc.HostServiceStub(channel)

        async def emit() -> None:
            request = host_pb2.EmitRequest(hook=HOOK, payload=compact(self._payload).encode())
            decision = (await stub.Emit(request)).decision
            self._confirm(decision.outcome == event_pb2.OUTCOME_PASS, len(decision.trace))

        return self._measure(emit)

    async def http(self) -> load.Measure:
        self._serve()

        async def emit() -> None:
            body = compact(self._payload)
            reader, writer = await asyncio.open_unix_connection(f"{self._directory}/gate.sock.http")
            head = f"POST /v1/emit/{HOOK} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}"
            writer.write(f"{head}\r\n\r\n{body}".encode())
            decision = json.loads((await reader.read()).partition(b"\r\n\r\n")[2])
            writer.close()
            self._confirm(decision["outcome"] == "pass", len(decision["trace"]))

        return self._measure(emit)

    async def node_client(self) -> load.Measure:
        self._serve()
        (file := self._directory / "payload.json").write_text(compact(self._payload))
        arguments = self._address, file, self._case.plugins, self._case.in_flight, load.SECONDS
        host = await self._start("node", ROOT / "sdk/node/bench/host.mjs", *arguments)

        async def measure() -> Any:
            assert host.stdin and host.stdout
            host.stdin.write(b"\n")
            return json.loads(await host.stdout.readline())

        return measure

    async def mcp_direct(self) -> load.Measure:
        return await self._mcp()

    async def mcp_proxy(self) -> load.Measure:
        self._serve()
        return await self._mcp(HOOKGATE, "mcp-proxy", "--")

    async def _mcp(self, *proxy: str) -> load.Measure:
        server = await self._start(*proxy, sys.executable, ROOT / "benchmarks/mcp_server.py")
        ids, waiting = itertools.count(), {}

        async def read() -> None:
            assert server.stdout
            async for line in server.stdout:
                response = json.loads(line)
                waiting.pop(response["id"]).set_result(response["result"])

        async def emit() -> None:
            assert server.stdin
            params = {"name": "echo", "arguments": self._payload["parameters"]}
            request = {"jsonrpc": "2.0", "id": next(ids), "method": "tools/call", "params": params}
            waiting[request["id"]] = result = asyncio.get_running_loop().create_future()
            server.stdin.write(compact(request).encode() + b"\n")
            if (await result).get("isError"):
                raise RuntimeError("the call was refused")

        reader = asyncio.create_task(read())
        self._stack.push_async_callback(asyncio.wait, [reader])
        self._stack.callback(reader.cancel)
        return self._measure(emit)

    async def import_grpc(self) -> load.Measure:
        return self._process([sys.executable, "-c", "import grpc"], "")

    async def emit_command(self) -> load.Measure:
        self._serve()
        return self._process([HOOKGATE, "emit", HOOK, compact(self._payload)], "PASS")

    def _process(self, command: list[str], starts: str) -> load.Measure:
        def run() -> None:
            output = subprocess.check_output(command, text=True, env=self._env)
            self._confirm(output.startswith(starts), self._case.plugins)

        return self._measure(load.Blocking(run))

    async def memory(self) -> load.Measure:
        """The broker's resident MiB, after each round of `Case.events`."""
        broker, emit = psutil.Process(self._serve().pid), await self._client()

        async def send(numbers: Any) -> None:
            for _ in numbers:
                await emit()

        async def measure() -> dict[str, float]:
            numbers = iter(range(self._case.events))
            await asyncio.gather(*(send(numbers) for _ in range(self._case.in_flight)))
            return {"memory": broker.memory_info().rss / 2**20}

        return measure


async def _hang(address: str) -> None:
    """Keeps one plugin stopped, even if the broker replaces it, with 100 events a second for it."""
    async with AsyncClient(address) as gate, asyncio.TaskGroup() as group:
        while True:
            for process in psutil.Process().children(recursive=True):
                with contextlib.suppress(psutil.Error):
                    if "other-hook" in process.cmdline() and process.net_connections("unix"):
                        process.send_signal(signal.SIGSTOP)
            for _ in range(300):
                group.create_task(gate.emit("message_sending", {"message": {"text": "hello"}}))
                await asyncio.sleep(0.01)


@contextlib.asynccontextmanager
async def set_up(case: Case) -> AsyncIterator[load.Measure]:
    async with contextlib.AsyncExitStack() as stack:
        yield await getattr(Interfaces(case, stack), case.via)()


if __name__ == "__main__":
    load.work(set_up)
