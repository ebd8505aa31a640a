"""Whether a tool call failed, from the different ways in which hosts say so."""

import re
from typing import Any

_EXIT_CODE_KEYS = ("exit_code", "exitCode", "returncode")
# Some hosts report a failed command as a success, and add its exit code after the output.
_EXIT_CODE_LINES = {
    "gemini": re.compile(
        r"^(?:Exit Code: -?[1-9]\d*|Signal: \w+)\n(?:Background PIDs: .*\n)?"
        r"Process Group PGID: \d+\s*(?:</untrusted_context>\s*)?\Z",
        re.MULTILINE,
    ),
    "copilot": re.compile(r"<shellId: \S+ completed with exit code -?[1-9]\d*>\s*\Z"),
}
_TAIL = 500  # Characters at the end of the output, in which those lines are looked for.


def has_failed(payload: dict[str, Any], kind: str) -> bool:
    """A call has failed if the host reports an error, or if a command's exit code is not 0."""
    if payload.get("error") is not None:
        return True
    result = payload.get("result")
    if isinstance(result, dict) and result.get("isError") is True:
        return True
    if kind != "shell":
        return False
    if isinstance(result, dict) and _has_bad_exit_code(result):
        return True
    host = (payload.get("context") or {}).get("host")
    if not isinstance(host, str) or host not in _EXIT_CODE_LINES:
        return False
    outputs = result.values() if isinstance(result, dict) else [result]
    tails = [output[-_TAIL:] for output in outputs if isinstance(output, str)]
    return any(_EXIT_CODE_LINES[host].search(tail) for tail in tails)


def _has_bad_exit_code(result: dict[str, Any]) -> bool:
    for holder in result, result.get("details"):  # OpenClaw has it under `details`.
        if isinstance(holder, dict):
            codes = [holder.get(key) for key in _EXIT_CODE_KEYS]
            if any(isinstance(code, int) and code != 0 for code in codes):
                return True
    return False
