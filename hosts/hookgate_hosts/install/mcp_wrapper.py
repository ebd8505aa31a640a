"""The command that puts an MCP server behind the proxy, for an agent that hides failed calls.

Such an agent's hook checks every call and every good result, so the proxy checks only errors.
"""

import re
import sys
from collections.abc import Mapping, Sequence

from hookgate_hosts.hook.options import CREDENTIAL_FILES

_MARK = ["mcp-proxy", "--errors-only"]


def prefix(server_name: str, hook_options: Mapping[str, str]) -> list[str]:
    """The words to put before the server's own. The proxy reaches the same broker as the hook."""
    variables = [
        f"HOOKGATE_{name.upper()}={hook_options[name]}"
        for name in CREDENTIAL_FILES
        if name in hook_options
    ]
    # The server's folder and its PYTHONPATH must not supply the proxy's modules.
    words = [sys.executable, "-E", "-P", "-m", "hookgate_broker", *_MARK]
    words += ["--name", re.sub(r"[^\w.-]", "_", server_name)]
    if "address" in hook_options:
        words += ["--address", hook_options["address"]]
    return ["/usr/bin/env", *variables, *words, "--"] if variables else [*words, "--"]


def prefix_length(words: Sequence[str]) -> int:
    """How many of a server's words `prefix` wrote. It is 0 if the server is not wrapped."""
    if "--" not in words[:-1]:
        return 0
    ours = list(words[: words.index("--") + 1])
    return len(ours) if "hookgate_broker" in ours and set(_MARK) <= set(ours) else 0


def has_own_proxy(words: Sequence[str]) -> bool:
    """Whether the user has put the server behind the full proxy."""
    return bool(words) and words[0].endswith("hookgate") and "mcp-proxy" in words[1:2]
