"""The proxy's notes on standard error, which MCP clients keep as the server's log."""

import contextlib
import sys


def log(text: str) -> None:
    with contextlib.suppress(OSError):  # A client need not keep the log open.
        print(f"hookgate mcp-proxy: {text}", file=sys.stderr, flush=True)
