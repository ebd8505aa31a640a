"""A case's config, and its broker as a process."""

import contextlib
import json
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import trustme

from benchmarks.case import Case
from hookgate import Credentials

ROOT = Path(__file__).parent.parent
HOOK = "before_tool_call"
HOOKGATE = str(Path(sys.executable).with_name("hookgate"))
# The URL of an empty database that is made for the benchmark. Without it, only SQLite is measured.
POSTGRES = os.environ.get("HOOKGATE_BENCH_POSTGRES")


def _command(handler: str, misses: int = 0) -> str:
    node = ROOT / "sdk/node"
    others = {
        "node": ["node", node / "dist/cli.js", node / "bench/plugin.mjs"],
        "go": [ROOT / ".tools/bin/go-plugin", "no-opinion"],
    }
    python = [sys.executable, ROOT / "benchmarks/plugin.py", handler, misses]
    return json.dumps(list(map(str, others.get(handler, python))))


def write_config(case: Case, directory: Path, more: str = "") -> Path:
    text = '[log]\npath = "decisions.jsonl"\n' * case.log + more
    if case.store:
        text += f"[store]\nurl = {json.dumps(case.store)}\n"
    if case.history:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            text += f'[console]\nlisten = "127.0.0.1:{probe.getsockname()[1]}"\n'
    for index in range(case.plugins):
        command = _command(case.handler, 0 if index else case.misses)
        priority = 0 if case.handler == "sleeping-guard" else -index
        text += f'[plugins.p{index}]\ncommand = {command}\nhooks = ["{HOOK}"]\n'
        text += f"priority = {priority}\n"
    if case.hung:
        text += f"[plugins.hung]\ncommand = {_command('other-hook')}\n"
    (directory / "hookgate.toml").write_text(text)
    return directory / "hookgate.toml"


@contextlib.contextmanager
def serve(config: Path, address: str, program: str = HOOKGATE) -> Iterator[subprocess.Popen[bytes]]:
    log = config.with_name("broker.log")
    command = [program, "serve", "--config", str(config), "--listen", address]
    with log.open("w") as stderr, subprocess.Popen(command, stderr=stderr) as broker:
        try:
            while " ready\n" not in log.read_text():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    broker.wait(0.05)
                    raise RuntimeError(f"the broker did not start: {log.read_text()}")
            yield broker
        finally:
            broker.terminate()


def tls(directory: Path) -> tuple[str, str, Credentials]:
    """An address on loopback, the config for it, and a host's credentials."""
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
