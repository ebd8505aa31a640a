"""The time of one call to each ready-made guard: python -m benchmarks.guards

Each guard runs as a real process under a real broker. The figure is the guard's step in the
decision's trace, so it includes the round trip from the broker.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from hookgate import Client

CALLS = 300
TEXT = ("def total(items):\n    return sum(item.price for item in items)  # 合计\n" * 60)[:4096]
RULES = """settings.rules = [
    { when = 'tool_kind == "file_write" && parameters.content.contains("DO NOT")', reason = "no" },
    { when = 'paths.exists(p, p.endsWith(".lock"))', reason = "no" },
]"""


def _call(tool: str, **parameters: str) -> tuple[str, dict[str, Any]]:
    return "before_tool_call", {"toolName": tool, "parameters": parameters}


WRITE = _call("Write", file_path="src/app/cart.py", content=TEXT)
COMMANDS = {
    "one plain command": _call("Bash", command="git commit -m 'Add the cart'"),
    "a plain pipeline": _call(
        "Bash", command="cd src && grep -rn TODO . | sort | head -20 > /tmp/todo"
    ),
    "a 4 KB heredoc": _call("Bash", command=f"cat > cart.py <<'END'\n{TEXT}\nEND"),
}
CASES = {
    "shell": COMMANDS,
    "paths": {"a 4 KB write": WRITE, **COMMANDS},
    "secrets": {
        "a 4 KB write": WRITE,
        "a 4 KB result": ("after_tool_call", {**_call("Read")[1], "result": TEXT}),
    },
    "rules": {"a 4 KB write, 2 rules": WRITE},
}


def measure(guard: str, directory: Path) -> None:
    address, config = f"unix:{directory}/{guard}.sock", directory / "hookgate.toml"
    settings = RULES if guard == "rules" else ""
    config.write_text(
        f'broker.listen = {json.dumps(address)}\n[plugins.guard]\nbuiltin = "{guard}"\n{settings}'
    )
    argv = [sys.executable, "-m", "hookgate_broker", "serve", "--config", str(config)]
    log = directory / "broker.log"
    with (
        log.open("w") as file,
        subprocess.Popen(argv, stderr=file) as broker,
        Client(address) as gate,
    ):
        try:
            deadline = time.monotonic() + 60
            while gate.emit(*WRITE).failure:
                if broker.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"the {guard} guard did not start:\n{log.read_text()}")
                time.sleep(0.1)
            for name, event in CASES[guard].items():
                decisions = [gate.emit(*event) for _ in range(CALLS)]
                assert all(decision.proceed for decision in decisions), name
                times = [step.microseconds for d in decisions for step in d.trace]
                print(f"{guard:8} {name:24} p50 {statistics.median(times) / 1000:5.2f} ms")
        finally:
            broker.terminate()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        for name in CASES:
            measure(name, Path(scratch))
