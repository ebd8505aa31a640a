"""Runs a linter on each file that the agent has edited, and tells the model what it found.

Its settings give the command for each suffix: linters = { ".sh" = ["shellcheck", "--format=gcc"] }
No guard checks a note, so choose a format that does not quote the file's lines.
"""

import subprocess
from pathlib import Path

from hookgate import Plugin
from hookgate.events import AfterToolCall

plugin = Plugin("lint_feedback")

RUFF = ["ruff", "check", "--no-fix", "--no-cache", "--quiet", "--output-format=concise"]


@plugin.on("after_tool_call", tool_kinds=["file_write"])
def lint(event: AfterToolCall) -> None:
    if event.failed or event.cwd is None:
        return
    linters = plugin.settings.get("linters", {".py": RUFF})
    for name in event.paths:
        path = Path(event.cwd, name)
        if path.suffix not in linters or not path.is_file():
            continue
        result = subprocess.run(
            [*linters[path.suffix], path],
            cwd=event.cwd,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=4,
        )
        if result.returncode != 0:
            event.note(f"The linter found problems in {name}:\n{result.stdout[:2000].rstrip()}")


if __name__ == "__main__":
    plugin.run()
