"""Measures the endpoint for LiteLLM, with the guards that `init` turns on.

Each post is a coding agent's conversation in LiteLLM's form. In a "new" one the broker has seen
nothing before. In a "next" one, only the last tool result is new, as on each turn of an agent.
Every conversation holds one credential, so each reply shows that the chain has run.
"""

import asyncio
import contextlib
import io
import itertools
import json
import random
import socket
import statistics
import string
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from pathlib import Path
from subprocess import PIPE
from typing import Any

import aiohttp

from hookgate_broker.cli.first_config import GUARDS
from hookgate_broker.server.http.guardrail import PATH

SIZES = 1_000, 16_000, 256_000, 1_000_000, 4_000_000
_RESULT_CHARACTERS = 4_000
_IN_FLIGHT = 16
_RATE_SECONDS = 3
_TOKEN = "a-token-for-the-benchmark"
_SOURCE = Path(json.__file__).with_name("decoder.py").read_text(encoding="utf-8")
_CREDENTIAL = "ghp_" + "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=36))
_numbers = itertools.count()

Json = dict[str, Any]


def exchange(characters: int) -> list[Json]:
    """A tool call and its result, which no other is equal to."""
    call_id = f"call_{next(_numbers)}x"
    function = {"name": "Bash", "arguments": '{"command": "cat decoder.py"}'}
    call = {"id": call_id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": f"{call_id}\n{_SOURCE[:characters]}"},
    ]


def conversation(size: int) -> list[Json]:
    """Messages that make a post of about `size` bytes. LiteLLM sends each text twice."""
    rows = [{"role": "user", "content": f"Fix bug {next(_numbers)}, with {_CREDENTIAL}"}]
    characters = min(_RESULT_CHARACTERS, size // 5)
    each = len(body_of(exchange(characters)))
    for _ in range(max(round(size / each), 1)):
        rows += exchange(characters)
    return rows


def body_of(rows: list[Json]) -> bytes:
    texts = [row["content"] for row in rows if row["content"]]
    body = {"input_type": "request", "model": "m", "structured_messages": rows, "texts": texts}
    return json.dumps(body).encode()


@contextlib.asynccontextmanager
async def endpoint() -> AsyncIterator[aiohttp.ClientSession]:
    """Runs a broker in a process of its own."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with tempfile.TemporaryDirectory(prefix="hookgate-") as directory:
        config = Path(directory, "hookgate.toml")
        Path(directory, "token").write_text(_TOKEN, encoding="utf-8")
        lines = ['broker.listen = "unix:gate.sock"', "broker.start_timeout = 120"]
        lines += [f'litellm.listen = "{address}"', 'hosts.gateway.token_file = "token"']
        for name, (_, hooks) in GUARDS.items():
            lines.append(f'plugins.{name} = {{ builtin = "{name}", hooks = {hooks} }}')
        config.write_text("\n".join(lines), encoding="utf-8")
        command = ["-m", "hookgate_broker", "serve", "--config", str(config)]
        broker = await asyncio.create_subprocess_exec(sys.executable, *command, stderr=PIPE)
        try:
            assert broker.stderr
            await broker.stderr.readuntil(b" ready\n")
            headers = {"x-api-key": _TOKEN}
            async with aiohttp.ClientSession(f"http://{address}", headers=headers) as session:
                yield session
        finally:
            broker.terminate()
            await broker.communicate()


async def seconds_for(session: aiohttp.ClientSession, body: bytes) -> float:
    began = time.perf_counter()
    async with session.post(PATH, data=io.BytesIO(body)) as response:
        reply = await response.read()
    seconds = time.perf_counter() - began
    if b"[REDACTED github-pat]" not in reply:
        raise RuntimeError(f"the request was not redacted: {reply[:300]!r}")
    return seconds


async def posts_a_second(session: aiohttp.ClientSession) -> float:
    began = time.perf_counter()

    async def keep_posting() -> int:
        count = 0
        while time.perf_counter() < began + _RATE_SECONDS:
            await seconds_for(session, body_of(conversation(SIZES[0])))
            count += 1
        return count

    counts = await asyncio.gather(*(keep_posting() for _ in range(_IN_FLIGHT)))
    return sum(counts) / (time.perf_counter() - began)


async def measure(rounds: int) -> None:
    new: dict[int, list[float]] = {size: [] for size in SIZES}
    following: dict[int, list[float]] = {size: [] for size in SIZES}
    rates = []
    async with endpoint() as session:
        await seconds_for(session, body_of(conversation(SIZES[0])))  # To warm up.
        for _ in range(rounds):
            for size in SIZES:
                rows = conversation(size)
                new[size].append(await seconds_for(session, body_of(rows)))
                following[size].append(await seconds_for(session, body_of(rows + exchange(200))))
            rates.append(await posts_a_second(session))
    print("| Post | New, p50 | For each MB | Next, p50 | For each MB |\n" + "| --- " * 5 + "|")
    for size in SIZES:
        cells = [f"{size // 1000:,} KB"]
        for times in new[size], following[size]:
            milliseconds = statistics.median(times) * 1000
            cells += [f"{milliseconds:.1f} ms", f"{milliseconds * 1e6 / size:,.0f} ms"]
        print(f"| {' | '.join(cells)} |")
    print(f"\nNew posts of 1 KB, {_IN_FLIGHT} at a time: {statistics.median(rates):,.0f} a second.")


def run(rounds: int | None) -> None:
    asyncio.run(measure(rounds or 7))
