"""Keeps the agent working until the tests pass, if it has changed any file since it last stopped.

Its settings give the command for each git repository: projects = { "~/app" = ["pytest", "-qx"] }
The tests run as the broker's user, outside any sandbox of the agent's, and the model reads the end
of their output. So name only projects in which you would let the agent run the tests unasked.
"""

import hashlib
import os
import subprocess
from pathlib import Path

from hookgate import Plugin, Verdict, block
from hookgate.events import BeforeStop, BeforeToolCall, Event

plugin = Plugin("tests_must_pass")

MAX_ATTEMPTS = 3


def project_of(event: Event) -> str | None:
    """The project that the session works in, as the settings spell it."""
    directory = event.context.get("projectDir") or event.context.get("cwd")
    projects: list[str] = list(plugin.settings["projects"])
    for project in projects:
        if directory and Path(directory).resolve().is_relative_to(root_of(project)):
            return project
    return None


def root_of(project: str) -> Path:
    return Path(project).expanduser().resolve()


def run(project: str, command: list[str]) -> subprocess.CompletedProcess[bytes]:
    """Runs a command in a project, without this plugin's credentials."""
    return subprocess.run(
        command,
        cwd=root_of(project),
        env={name: value for name, value in os.environ.items() if not name.startswith("HOOKGATE_")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        timeout=plugin.settings.get("seconds", 100),
    )


def fingerprint(project: str) -> str:
    """It changes with any file that git does not ignore, whichever tool has written it."""
    listing = run(project, ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"])
    listing.check_returncode()
    root = root_of(project)
    paths = [root / os.fsdecode(name) for name in sorted(listing.stdout.split(b"\0")) if name]
    times = [(path, path.stat().st_mtime_ns) for path in paths if path.is_file()]
    return hashlib.sha256(ascii(times).encode()).hexdigest()


@plugin.guard("before_tool_call", tool_kinds=["shell", "file_write"])
def remember_files(event: BeforeToolCall) -> None:
    project = project_of(event)
    if project and event.state.get("before") is None:
        event.state.set("before", {"project": project, "files": fingerprint(project)})


@plugin.guard("before_stop")
def run_tests(event: BeforeStop) -> Verdict | None:
    before = event.state.get("before")
    if before is None:
        return None
    project = before["project"]
    if event.attempt <= MAX_ATTEMPTS and fingerprint(project) != before["files"]:
        tests = run(project, plugin.settings["projects"][project])
        if tests.returncode != 0:
            output = tests.stdout.decode(errors="replace")[-1500:]
            return block(f"The tests fail. Fix them before you stop.\n{output}", rule="tests-fail")
    event.state.delete("before")
    return None


if __name__ == "__main__":
    plugin.run()
