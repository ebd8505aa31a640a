"""The worker for hookgate: a broker with its shipped defaults, through one public interface."""

import asyncio
import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

import grpc
import trustme

from benchmarks.case import Case
from benchmarks.load import Blocking, work
from hookgate import AsyncClient, Client, Credentials, Decision
from hookgate.v1 import event_pb2, host_pb2, host_pb2_grpc
from hookgate_broker import Broker

HERE = Path(__file__).parent
HOOK = "before_tool_call"
HOOKGATE = str(Path(sys.executable).with_name("hookgate"))


def _command(handler: str, misses: int) -> list[str]:
    return [sys.executable, str(HERE / "plugin.py"), handler, str(misses)]


def write_config(case: Case, directory: Path, more: str = "") -> Path:
    text = '[log]\npath = "decisions.jsonl"\n' * case.log + more
    for index in range(case.plugins):
        command = _command(case.handler, 0 if index else case.misses)
        priority = 0 if case.handler == "sleeping-guard" else -index
        text += f'[plugins.p{index}]\ncommand = {json.dumps(command)}\nhooks = ["{HOOK}"]\n'
        text += f"priority = {priority}\n"
    if case.hung:
        text += f"[plugins.hung]\ncommand = {json.dumps(_command('other-hook', 0))}\n"
    (directory / "hookgate.toml").write_text(text)
    return directory / "hookgate.toml"


@contextlib.contextmanager
def serve(config: Path, address: str) -> Iterator[subprocess.Popen[str]]:
    log = config.with_name("broker.log")
    command = [HOOKGATE, "serve", "--config", str(config), "--listen", address]
    with log.open("w") as stderr, subprocess.Popen(command, stderr=stderr, text=True) as broker:
        try:
            while " ready\n" not in log.read_text():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    broker.wait(0.05)
                    raise RuntimeError(f"the broker did not start: {log.read_text()}")
            yield broker
        finally:
            broker.terminate()


def _tls(directory: Path) -> tuple[str, str, Credentials]:
    authority, token = trustme.CA(), secrets.token_hex(16)
    authority.cert_pem.write_to_path(directory / "ca.pem")
    leaf = authority.issue_cert("localhost")
    leaf.private_key_and_cert_chain_pem.write_to_path(directory / "broker.pem")
    (directory / "token").write_text(token)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"localhost:{probe.getsockname()[1]}"
    config = '[tls]\ncert_file = "broker.pem"\nkey_file = "broker.pem"\n'
    config += '[hosts.bench]\ntoken_file = "token"\n'
    return address, config, Credentials(token=token, ca_file=directory / "ca.pem")


async def _hang(address: str) -> None:
    """Keeps one plugin stopped, even if the broker replaces it, with 100 events a second for it."""
    async with AsyncClient(address) as gate, asyncio.TaskGroup() as group:
        while True:
            command = [HOOKGATE, "status", "--json", "--address", address]
            status = json.loads(await asyncio.to_thread(subprocess.check_output, command))
            for pid in status["plugins"][0]["pids"]:
                os.kill(pid, signal.SIGSTOP)
            for _ in range(1000):
                group.create_task(gate.emit("message_sending", {"message": {"text": "hello"}}))
                await asyncio.sleep(0.01)


@contextlib.asynccontextmanager
async def set_up(case: Case) -> AsyncIterator[Any]:
    payload = {"toolName": "exec", "parameters": case.parameters()}

    def confirm(passed: bool, steps: int) -> None:
        if not passed or steps != case.plugins:
            raise RuntimeError("the chain did not run in full")

    def check(decision: Decision) -> None:
        confirm(decision.proceed, len(decision.trace))

    async with contextlib.AsyncExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hookgate-")))
        address, more, credentials = f"unix:{directory}/gate.sock", "", None
        if case.via == "tls":
            address, more, credentials = _tls(directory)
        config = write_config(case, directory, more)
        gate: AsyncClient | Broker
        if case.via == "embedded":
            gate = await stack.enter_async_context(Broker(config))
            await gate.ready()
        else:
            stack.enter_context(serve(config, address))
            gate = await stack.enter_async_context(AsyncClient(address, credentials=credentials))
        if case.hung:
            stack.callback(asyncio.create_task(_hang(address)).cancel)
            await asyncio.sleep(1)

        async def emit() -> None:
            check(await gate.emit(HOOK, payload))

        async def unary() -> None:
            request = host_pb2.EmitRequest(
                hook=HOOK, payload=json.dumps(payload, separators=(",", ":")).encode()
            )
            decision = (await stub.Emit(request)).decision
            confirm(decision.outcome == event_pb2.OUTCOME_PASS, len(decision.trace))

        async def http() -> None:
            body = json.dumps(payload, separators=(",", ":")).encode()
            reader, writer = await asyncio.open_unix_connection(f"{directory}/gate.sock.http")
            head = (
                f"POST /v1/emit/{HOOK} HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n\r\n"
            )
            writer.write(head.encode() + body)
            decision = json.loads((await reader.read()).partition(b"\r\n\r\n")[2])
            writer.close()
            confirm(decision["outcome"] == "pass", len(decision["trace"]))

        if case.via == "sync":
            client = stack.enter_context(Client(address))
            yield Blocking(lambda: check(client.emit(HOOK, payload)))
        elif case.via == "unary":
            channel = await stack.enter_async_context(grpc.aio.insecure_channel(address))
            stub = host_pb2_grpc.HostServiceStub(channel)
            yield unary
        else:
            yield http if case.via == "http" else emit


if __name__ == "__main__":
    work(set_up)
