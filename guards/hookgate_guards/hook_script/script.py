"""One hook script, as the settings describe it: when it runs, and how it is started."""

import os
import re
import shutil
from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta

from hookgate.events import Event
from hookgate.typos import unknown
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.files import is_under, real_path
from hookgate_guards._base.settings import SetupError, Table, Text, parse
from hookgate_guards.hook_script.process import Launch

# Claude Code's events, each with the hook that carries it.
HOOKS = {
    "PreToolUse": "before_tool_call",
    "PostToolUse": "after_tool_call",
    "PostToolUseFailure": "after_tool_call",
    "UserPromptSubmit": "message_received",
    "SessionStart": "session_start",
    "SessionEnd": "session_end",
    "Stop": "before_stop",
    "SubagentStop": "before_stop",
}
_WITHOUT_MATCHER = ("UserPromptSubmit", "Stop")
_LIST_OF_NAMES = re.compile(r"[A-Za-z0-9_\- ,|]+")
_PROJECT = "CLAUDE_PROJECT_DIR"
_FORMER_NAMES = {"Agent": "Task"}  # Claude Code's matchers know a tool by these too.
_NAMED_GROUP = re.compile(r"(?<!\\)\(\?<(?=\w)")  # As JavaScript writes its start.
# A script or a module that is looked for in the directory where the command starts.
_RELATIVE_CODE = re.compile(
    r"""(?:^|[\s;&|(])["']?[\w.][\w./-]*\.(?:sh|bash|py|[mc]?[jt]s|rb|pl)\b"""
    r"""|(?:^|[\s;&|(])["']?\.(?:claude)?/|python[\d.]* -m """
)
_INLINE_PYTHON = re.compile(r"python[\d.]* (?:-\w+ )*-c ")


class Settings(Table, frozen=True):
    """The plugin's `settings` table."""

    event: Text
    command: Annotated[tuple[str, ...], Meta(min_length=1)]
    matcher: str = ""
    project: Text | None = None


class Script:
    """Raises SetupError for settings with which the script could never run."""

    def __init__(self, table: dict[str, Any], entry: Entry) -> None:
        settings = parse(table, Settings)
        _check_event(settings, entry)
        self.event = settings.event
        self._matcher = _matcher(settings.matcher)
        self._directory = entry.directory
        self._project = _project(settings.project, entry.directory)
        self._command = _command(settings.command, entry.directory)
        line = " ".join(self._command)
        self._has_relative_code = bool(_RELATIVE_CODE.search(line))
        # Without this, `python -c` would import a json.py that the agent has written.
        self._variables = {"PYTHONSAFEPATH": "1"} if _INLINE_PYTHON.search(line) else {}

    def matches(self, name: str) -> bool:
        return bool(self._matcher(name) or self._matcher(_FORMER_NAMES.get(name, name)))

    def covers(self, event: Event) -> bool:
        """A project's script is only for the sessions in that project."""
        if self._project is None:
            return True
        folder = session_project(event)
        if folder is None:
            return False
        return is_under(real_path(folder), self._project)

    def launch(self, event: Event) -> Launch:
        """The script runs in the session's directory, as it would under Claude Code."""
        cwd = self._local(event, _text(event.context.get("cwd")))
        project = self._project or self._local(event, session_project(event))
        if self._has_relative_code:  # Otherwise the agent's `cd` would choose the code.
            cwd = project
        argv = [word.replace(f"${{{_PROJECT}}}", project) for word in self._command]
        return Launch(argv, cwd, os.environ | self._variables | {_PROJECT: project, "PWD": cwd})

    def _local(self, event: Event, folder: str | None) -> str:
        """A host with a credential may be on another machine, so it chooses no folder here."""
        if folder and event.caller == "local" and os.path.isdir(folder):
            return folder
        return self._directory


def session_project(event: Event) -> str | None:
    return _text(event.context.get("projectDir")) or _text(event.context.get("cwd"))


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and "\0" not in value else None


def _check_event(settings: Settings, entry: Entry) -> None:
    if settings.event not in HOOKS:
        raise SetupError(f"settings.event: {unknown('event', settings.event, HOOKS)}")
    hook = HOOKS[settings.event]
    if hook in entry.custom_hooks:
        raise SetupError(f"settings.event: it needs the built-in {hook}, which [hooks] replaces")
    if entry.listed_hooks and hook not in entry.listed_hooks:
        raise SetupError(f"hooks: {settings.event} needs {hook}")
    if settings.event in _WITHOUT_MATCHER and settings.matcher not in ("", "*"):
        raise SetupError(f"settings.matcher: {settings.event} has nothing to match")


def _matcher(pattern: str) -> Callable[[str], object]:
    """As in Claude Code: everything, a list of whole names, or else a regular expression."""
    if pattern in ("", "*"):
        return lambda name: True
    if _LIST_OF_NAMES.fullmatch(pattern):
        names = {name.strip() for name in re.split("[|,]", pattern)}
        return lambda name: name in names
    try:
        return re.compile(_NAMED_GROUP.sub("(?P<", pattern)).search
    except re.error as error:
        raise SetupError(f"settings.matcher: it is not a regular expression: {error}") from None


def _project(folder: str | None, directory: str) -> str | None:
    if folder is None:
        return None
    project = real_path(os.path.join(directory, os.path.expanduser(folder)))
    if not os.path.isdir(project):
        raise SetupError(f"settings.project: there is no directory {project}")
    return project


def _command(words: tuple[str, ...], directory: str) -> list[str]:
    """Names the files beside the config in full, so that an agent's own files cannot stand in."""
    if any("\0" in word for word in words):
        raise SetupError("settings.command: a word cannot hold a NUL")
    program, *arguments = words
    if _PROJECT not in program:
        written = os.path.expanduser(program)
        found = shutil.which(os.path.join(directory, written) if "/" in written else written)
        if found is None:
            raise SetupError(f"settings.command: cannot find or run {program!r}")
        program = os.path.abspath(found)
    command = [program]
    for argument in arguments:
        path = os.path.join(directory, os.path.expanduser(argument))
        command.append(path if os.path.isfile(path) else argument)
    return command
