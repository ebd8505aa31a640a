"""The worker for cpex, in its own environment. Each plugin is a process on cpex's stock server."""

import asyncio
import contextlib
import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any

from cpex.framework import (
    GlobalContext,
    Plugin,
    PluginManager,
    ToolPreInvokePayload,
    ToolPreInvokeResult,
)
from cpex.framework import manager as manager_module

from benchmarks.case import Case
from benchmarks.load import Measure, measure, work

HOOK = "tool_pre_invoke"


class NoOpinion(Plugin):
    async def tool_pre_invoke(self, payload: Any, context: Any) -> ToolPreInvokeResult:
        return ToolPreInvokeResult(continue_processing=True)


def _server(socket: Path, grpc: bool) -> subprocess.Popen[bytes]:
    entry = {"name": socket.stem, "kind": "benchmarks.peer.NoOpinion", "hooks": [HOOK]}
    config = socket.with_suffix(".yaml")
    transport = {"grpc_server_settings": {"uds": str(socket)}} if grpc else {}
    config.write_text(json.dumps({"plugins": [entry], **transport}))
    env = {
        "PATH": os.defpath,
        "HOME": str(socket.parent),
        "PYTHONPATH": str(Path(__file__).parent.parent),
        "PLUGINS_CONFIG_PATH": str(config),
        "PLUGINS_LOG_LEVEL": "ERROR",
        "PLUGINS_UNIX_SOCKET_PATH": str(socket),
        "UNIX_SOCKET_PATH": str(socket),
    }
    module = f"cpex.framework.external.{'grpc' if grpc else 'unix'}.server.runtime"
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        [sys.executable, "-m", module], cwd=socket.parent, env=env, stdout=quiet, stderr=quiet
    )


@contextlib.asynccontextmanager
async def set_up(case: Case) -> AsyncIterator[Measure]:
    grpc, parameters = case.via == "cpex-grpc", case.parameters()
    async with contextlib.AsyncExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="cpex-")))
        entries = []
        for index in range(case.plugins):
            socket = directory / f"p{index}.sock"
            server = stack.enter_context(_server(socket, grpc))
            stack.callback(server.kill)
            while not socket.exists():
                if server.poll() is not None:
                    raise RuntimeError(f"a cpex server exited with {server.returncode}")
                await asyncio.sleep(0.05)
            where = (
                {"grpc": {"uds": str(socket)}} if grpc else {"unix_socket": {"path": str(socket)}}
            )
            entry = {"name": socket.stem, "kind": "external", "hooks": [HOOK], "priority": index}
            entries.append(entry | where | {"mode": "sequential", "on_error": "fail"})
        await asyncio.sleep(0.5)  # A socket exists a moment before it is served.
        (directory / "host.yaml").write_text(json.dumps({"plugins": entries}))
        manager = PluginManager(str(directory / "host.yaml"), timeout=60)
        await manager.initialize()
        stack.push_async_callback(manager.shutdown)

        async def emit() -> None:
            payload = ToolPreInvokePayload(name="exec", args=parameters)
            result, _ = await manager.invoke_hook(HOOK, payload, GlobalContext(request_id="r"))
            if not result.continue_processing or len(result.executions) != case.plugins:
                raise RuntimeError("the chain did not run in full")

        yield partial(measure, emit, case)


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # It warns of each Unix socket without TLS.
    manager_module.MAX_PAYLOAD_SIZE *= 2  # It is a little under the 1 MiB that we compare at.
    work(set_up)
