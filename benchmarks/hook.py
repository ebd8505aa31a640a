"""The hook command as an agent runs it: a whole process for each event, after `hookgate setup`.

Agents give the installed line to a shell, so its time includes the shell's. The yardsticks, which
run with no shell, are an empty interpreter and the hook of cc-safety-net. All take turns.
"""

import contextlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import deployment, traffic
from hookgate_hosts.hook import standby

ROUNDS = 5
PEER = deployment.ROOT / ".tools/cc-safety-net/node_modules/.bin/cc-safety-net"
_CALLS_PER_ROUND = 15
_RESULT_BYTES = (10**6, 15 * 10**6)  # With its escapes, the larger is near the limit of 16 MiB.
_SCRIPT = [f"{deployment.HOOKGATE}-hook", "claude-code"]
_PROMPT = {"hook_event_name": "UserPromptSubmit", "prompt": "Fix the failing test."}
_EMPTY = "python -c pass"
_HOOK = "the installed line"
_PLAIN = "hookgate-hook, with no standby"
_COLD = f"{_HOOK}, starting a standby"
_FIRST = f"{_HOOK}, starting the broker too"


class User:
    """A user of Claude Code, with an empty home folder."""

    def __init__(self, home: Path) -> None:
        self.home = home
        self._environment = {"HOME": str(home), "PATH": os.environ["PATH"]}

    def run(self, command: list[str], stdin: bytes = b"") -> bytes:
        return subprocess.check_output(command, input=stdin, env=self._environment, cwd=self.home)

    def milliseconds(self, command: list[str], event: dict[str, Any], expected: bytes) -> float:
        ids = {"session_id": "s", "tool_use_id": os.urandom(8).hex()}
        stdin = json.dumps(event | ids | {"cwd": f"{self.home}/project"}).encode()
        began = time.perf_counter()
        reply = self.run(command, stdin)
        elapsed = time.perf_counter() - began
        # Every guard is required, so a call passes only if the whole chain has run.
        if reply.strip() != expected:
            raise RuntimeError(f"{command[0]} did not let the call pass: {reply[:500]!r}")
        return elapsed * 1000

    def end_standbys(self) -> None:
        folder = self.home / ".hookgate/standby"
        while any(folder.iterdir()):
            standby.end_all(str(folder))
            time.sleep(0.05)


def _installed_line(settings: Path) -> list[str]:
    [group] = json.loads(settings.read_text())["hooks"]["PreToolUse"]
    return ["/bin/sh", "-c", group["hooks"][0]["command"]]


@contextlib.contextmanager
def _local_hooks(user: User) -> Iterator[dict[str, list[str]]]:
    settings = user.home / ".claude/settings.json"
    settings.parent.mkdir()
    try:
        user.run([deployment.HOOKGATE, "setup", "--yes"])
        yield {
            _HOOK: _installed_line(settings),
            "hookgate-hook --standby": [*_SCRIPT, "--standby", "~/.hookgate/standby"],
            _PLAIN: _SCRIPT,
        }
    finally:
        user.run([deployment.HOOKGATE, "uninstall", "--all"])


@contextlib.contextmanager
def _hooks_over_tls(user: User) -> Iterator[dict[str, list[str]]]:
    """Hooks for a second broker, which has the config of `hookgate init`."""
    folder = user.home / "remote"
    folder.mkdir()
    subprocess.run([deployment.HOOKGATE, "init"], cwd=folder, check=True, capture_output=True)
    address, tables, _ = deployment.tls(folder)
    config = folder / "hookgate.toml"
    config.write_text(f"{config.read_text()}\n{tables}")
    options = ["--address", address, "--token-file", f"{folder}/token"]
    settings = folder / "settings.json"
    install = [deployment.HOOKGATE, "install", "claude-code", "--settings", str(settings)]
    user.run(["env", f"HOOKGATE_CA_FILE={folder}/ca.pem", *install, *options])
    with deployment.serve(config, address):
        yield {
            f"{_HOOK}, over TLS": _installed_line(settings),
            f"{_PLAIN}, over TLS": [*_SCRIPT, *options, "--ca-file", f"{folder}/ca.pem"],
        }


def _call(command: str) -> dict[str, Any]:
    return {
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": command},
    }


def _result(text: str) -> dict[str, Any]:
    return _call("cat out") | {"hook_event_name": "PostToolUse", "tool_response": {"stdout": text}}


def _measure(user: User, hooks: dict[str, list[str]], rounds: int) -> dict[str, float]:
    rng = random.Random(1)
    hook = hooks[_HOOK]
    yardsticks = {
        _EMPTY: [sys.executable, "-c", "pass"],
        "cc-safety-net": [str(PEER), "hook", "--claude-code"],
    }
    call = _call("grep -rn TODO src | head")
    runs = [(name, command, call, b"") for name, command in yardsticks.items()]
    runs += [(name, command, call, b"{}") for name, command in hooks.items()]
    runs.append((f"{_HOOK}, a short result", hook, _result("ok"), b"{}"))
    runs.append((f"{_HOOK}, a prompt", hook, _PROMPT, b"{}"))
    series: dict[str, list[float]] = defaultdict(list, {run[0]: [] for run in runs})
    for _ in range(rounds):
        for _ in range(_CALLS_PER_ROUND):
            # A process is slower after a large one, which has emptied the processor's caches.
            rng.shuffle(runs)
            for name, command, event, expected in runs:
                series[name].append(user.milliseconds(command, event, expected))
        for size in _RESULT_BYTES:
            for name, command in hooks.items():
                # The text is new each time, since `secrets` remembers those that it found clean.
                result = _result(traffic.text("source code", rng, size))
                title = f"{name}, a result of {size // 10**6} MB"
                series[title].append(user.milliseconds(command, result, b"{}"))
        user.end_standbys()
        series[_COLD].append(user.milliseconds(hook, _call("ls"), b"{}"))
        user.end_standbys()
        user.run([deployment.HOOKGATE, "stop"])
        series[_FIRST].append(user.milliseconds(hook, _call("ls"), b"{}"))
    return {name: statistics.median(times) for name, times in series.items()}


def run(rounds: int = ROUNDS) -> None:
    with tempfile.TemporaryDirectory(prefix="hookgate-", dir="/tmp") as directory:
        user = User(Path(directory))
        (user.home / "project").mkdir()
        with _local_hooks(user) as local, _hooks_over_tls(user) as remote:
            medians = _measure(user, local | remote, rounds)
    print(f"| Whole process | p50 (ms) | ÷ {_EMPTY} |\n| --- | ---: | ---: |")
    for name, median in medians.items():
        print(f"| {name} | {median:,.1f} | {median / medians[_EMPTY]:.2f} |")
    targets = [
        (f"{_HOOK} ÷ {_EMPTY}", medians[_HOOK] / medians[_EMPTY], 1.5),
        (f"{_HOOK} ÷ cc-safety-net", medians[_HOOK] / medians["cc-safety-net"], 0.27),
        (f"{_FIRST} (s)", medians[_FIRST] / 1000, 2),
    ]
    print("\n| Figure | Value | Target | Met |\n" + "| --- " * 4 + "|")
    for title, value, bound in targets:
        print(f"| {title} | {value:.2f} | ≤ {bound} | {'yes' if value <= bound else 'NO'} |")
