"""One vocabulary for every host's tools: a kind, and the command or the paths."""

import fnmatch
import posixpath
import re
import shlex
import typing
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from hookgate import _wire
from hookgate.v1 import event_pb2

Kind = Literal["shell", "file_read", "file_write", "fetch", "mcp", "other"]
KINDS: tuple[str, ...] = typing.get_args(Kind)


class Tool(Struct, frozen=True):
    """`parameters` are those that hold the command or the paths, if not the usual ones."""

    kind: Kind
    parameters: tuple[str, ...] = ()


_NAMES: dict[Kind, str] = {
    "shell": "Bash PowerShell Shell bash exec exec_command local_shell run_shell_command shell "
    "shell_command",
    "file_read": "Glob Grep LS NotebookRead Read glob grep_search list_directory read read_file "
    "read_many_files search_file_content view_image",
    "file_write": "Edit MultiEdit NotebookEdit Write apply_patch edit replace write write_file",
    "fetch": "WebFetch WebSearch google_web_search web_fetch web_search",
    "mcp": "mcp_* MCP:*",
}
_COMMAND = ("command", "cmd")
_PATHS = ("file_path", "path", "paths", "notebook_path", "absolute_path", "dir_path", "include")
_DIRECTORY = ("workdir", "cwd", "dir_path", "directory")
_PATCH = ("command", "input", "patch")
_PATCHED_FILE = re.compile(r"^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)", re.M)
_OTHER = Tool("other")


class Tools:
    """The built-in names, and the config's, which take precedence. Both may be globs."""

    def __init__(self, configured: Mapping[str, Tool]) -> None:
        built_in = {name: Tool(kind) for kind, names in _NAMES.items() for name in names.split()}
        self._globs = [
            (re.compile(fnmatch.translate(name)).match, tool)
            for name, tool in [*configured.items(), *built_in.items()]
            if set(name) & set("*?[")
        ]
        self._names = {name: self._glob(name) or tool for name, tool in built_in.items()}
        self._names.update(configured)

    def _glob(self, name: str) -> Tool | None:
        for matches, tool in self._globs:
            if matches(name):
                return tool
        return None

    def describe(self, payload: dict[str, Any], into: event_pb2.Tool) -> str:
        """Fills in what plugins are told about a tool call, and returns its kind."""
        name, parameters = payload["toolName"], payload["parameters"]
        tool = self._names.get(name) or self._glob(name) or _OTHER
        into.kind = tool.kind
        cwd = context.get("cwd") if (context := payload.get("context")) else None
        if not isinstance(cwd, str):
            cwd = ""
        if tool.kind == "shell":
            # Of two candidates the tool runs one, and we cannot know which: guards see both.
            if commands := _commands(parameters, tool.parameters or _COMMAND):
                into.command = _wire.text("\n".join(commands))
            for key in _DIRECTORY:
                if isinstance(directory := parameters.get(key), str) and directory:
                    cwd = directory if directory.startswith("~") else posixpath.join(cwd, directory)
                    break
        elif tool.kind in ("file_read", "file_write"):
            paths = _strings(parameters, tool.parameters or _PATHS)
            if name == "apply_patch":
                for patch in _strings(parameters, _PATCH):
                    paths += map(str.strip, _PATCHED_FILE.findall(patch))
            into.paths.extend(map(_wire.text, paths))
        if cwd:
            into.cwd = _wire.text(cwd)
        return tool.kind


def _commands(parameters: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    commands = []
    for key in keys:
        if isinstance(value := parameters.get(key), str):
            commands.append(value)
        elif isinstance(value, list) and all(isinstance(word, str) for word in value):
            commands.append(shlex.join(value))
        elif value is not None:
            return []
    return commands


def _strings(parameters: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    values = (parameters.get(key) for key in keys)
    lists = (value if isinstance(value, list) else [value] for value in values)
    return [item for items in lists for item in items if isinstance(item, str)]
