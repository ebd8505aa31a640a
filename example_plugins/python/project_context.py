"""Tells the model at the start of a session which branch it is on, and what was last done there.

Its settings may add the team's own words: text = "Run make check before you commit."
"""

import subprocess

from hookgate import Plugin
from hookgate.events import Session

plugin = Plugin("project_context")


def git(directory: str, *arguments: str) -> str:
    """What git prints. That is nothing if the directory is in no repository."""
    command = ["git", "-C", directory, *arguments]
    result = subprocess.run(
        command, capture_output=True, encoding="utf-8", errors="replace", timeout=2
    )
    return result.stdout.strip()


@plugin.on("session_start")
def introduce(event: Session) -> None:
    if "text" in plugin.settings:
        event.note(plugin.settings["text"])
    directory = event.context.get("cwd")
    if not directory:
        return
    commits = git(directory, "log", "-5", "--no-show-signature", "--format=%h %as %s")
    if commits:
        branch = git(directory, "branch", "--show-current") or "none (a detached HEAD)"
        event.note(f"The git branch is {branch}. Its latest commits are:\n{commits}")


if __name__ == "__main__":
    plugin.run()
