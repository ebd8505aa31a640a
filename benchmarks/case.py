"""What one benchmark case is. Both systems' workers read this, so it needs only the stdlib."""

import json
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Case:
    """The defaults are the standard case."""

    # A method of ours.Interfaces, "cpex-grpc", "cpex-socket", or "released" for the last release.
    via: str = "async_client"
    plugins: int = 3
    handler: str = "async"  # Or "def", "guard", "sleeping-guard", "counting-guard", "node" or "go".
    size: int = 250
    nested: bool = False
    misses: int = 0  # Further handlers, whose `match` misses.
    hung: bool = False  # A plugin on another hook is stopped, and gets events all the while.
    beside: int = 0  # Another host sends nested payloads of this size, one after another.
    log: bool = False
    history: bool = False
    store: str = ""  # The store's URL, in place of the default.
    in_flight: int = 64  # For the throughput run; 0 leaves that out.
    paced: bool = False  # Also measure p99 at a fixed arrival rate of half the peak.
    events: int = 0  # For each round that measures memory.

    def parameters(self) -> dict[str, Any]:
        if not self.nested:
            return {"command": "ls -la", "cwd": "/srv", "text": "x" * (self.size - 43)}
        row = {"id": 100_000, "name": "report.txt", "tags": ["a", "b"], "owner": {"uid": 1000}}
        count = self.size // (len(json.dumps(row, separators=(",", ":"))) + 1)
        return {"rows": [row | {"id": 100_000 + index} for index in range(count)]}
