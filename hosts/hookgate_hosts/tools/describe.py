"""Finds the kind of a tool, and describes its call in words that are the same for every host."""

import fnmatch
import re
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from hookgate._protocol import wire
from hookgate.v1 import event_pb2
from hookgate_hosts import agents
from hookgate_hosts.agents.host import Host, Shell
from hookgate_hosts.tools import commands, paths
from hookgate_hosts.tools.failure import has_failed
from hookgate_hosts.tools.shell_tools import COMMAND_KEYS, command_keys
from hookgate_hosts.tools.urls import as_parsed, named_urls

Kind = Literal["shell", "file_read", "file_write", "fetch", "mcp", "other"]
KINDS: tuple[str, ...] = typing.get_args(Kind)


class Tool(Struct, frozen=True):
    """`parameters` are those that hold the command, paths or addresses, if not the usual ones."""

    kind: Kind
    parameters: tuple[str, ...] = ()


# Names that frameworks and MCP servers commonly use. Each host's own are in its module.
_COMMON: dict[Kind, list[str]] = {
    "shell": [
        "Shell", "bash", "exec_command", "execute_command", "local_shell", "run_command", "shell",
        "shell_command", "start_process",
    ],
    "file_read": [
        "directory_tree", "file_search", "get_file_info", "glob_search",
        "list_directory_with_sizes", "ls", "read_media_file", "read_multiple_files",
        "read_text_file", "search_files",
    ],
    "file_write": [
        "copy_file", "create_directory", "delete_file", "edit_file", "file_delete", "move_file",
    ],
    "fetch": ["fetch"],
}  # fmt: skip
# Any program may emit events, and may use these hosts' names for its tools.
_WIDELY_COPIED = ("claude-code", "codex", "gemini", "openclaw")
# The adapters for libraries. Their tools are the user's own, and follow no host's rules.
_LIBRARIES = ("agent-hooks", "langchain", "mcp-proxy", "pydantic-ai", "python")
_MCP, _OTHER = Tool("mcp"), Tool("other")
_TYPES = Tool("shell")  # One that types into a running command. It is told apart by identity.
_MAX_UNKNOWN_NAMES = 100
_MAX_UNKNOWN_LENGTH = 128

_DIRECTORY = ("workdir", "cwd", "directory", "dir_path")

# An MCP tool takes the kind that its own name suggests only if it has that kind's parameters.
_EVIDENCE = {
    "shell": COMMAND_KEYS,
    "file_read": paths.PATH_KEYS,
    "file_write": paths.PATH_KEYS + paths.PATCH_KEYS,
    "fetch": ("url",),
}


class _Vocabulary:
    """The tools of one host, or of several.

    A name that is not the host's own keeps the kind that it commonly has, but no other host's
    rule for reading its parameters.
    """

    def __init__(self, hosts: Sequence[Host]) -> None:
        self.own = {name: tool for host in hosts for name, tool in host.tools.items()}
        self.typing = {name: keys for host in hosts for name, keys in host.typing_tools.items()}
        self.names: dict[str, Tool] = _BUILT_IN | {
            name: Tool(tool.kind, tool.parameters) for name, tool in self.own.items()
        }


_BUILT_IN = {name: Tool(kind) for kind, names in _COMMON.items() for name in names}
_BUILT_IN |= {
    name: Tool(tool.kind)
    for host in map(agents.load, _WIDELY_COPIED)
    for name, tool in host.tools.items()
    if not tool.parameters  # Without its host's parameters, such a name says nothing.
}
_BY_HOST = {host.name: _Vocabulary([host]) for host in agents.hosts()}
_BY_HOST |= dict.fromkeys(_LIBRARIES, _Vocabulary([]))
# The sandbox of the OpenAI Agents SDK has two tools of its own.
_BY_HOST["openai-agents"] = _Vocabulary([])
_BY_HOST["openai-agents"].names |= {
    "view_image": Tool("file_read"),
    "write_stdin": Tool("shell", ("chars",)),
}
_ANY_HOST = _Vocabulary([agents.load(name) for name in _WIDELY_COPIED])


class Tools:
    """The built-in names, and the config's, which take precedence and may be globs."""

    def __init__(self, configured: Mapping[str, Tool]) -> None:
        self._configured = configured
        self._globs = [
            (re.compile(fnmatch.translate(name)).match, tool)
            for name, tool in configured.items()
            if set(name) & set("*?[")
        ]
        # The latest names that had no known kind, for `status`. A dict keeps their order.
        self.unknown: dict[str, None] = {}

    def note_unknown(self, name: str) -> None:
        self.unknown[wire.text(name[:_MAX_UNKNOWN_LENGTH])] = None
        if len(self.unknown) > _MAX_UNKNOWN_NAMES:
            del self.unknown[next(iter(self.unknown))]

    def _from_config(self, name: str) -> Tool | None:
        if name in self._configured:
            return self._configured[name]
        for matches, tool in self._globs:
            if matches(name):
                return tool
        return None

    def _find(self, name: str, parameters: dict[str, Any], vocabulary: _Vocabulary) -> Tool:
        if configured := self._from_config(name):
            return configured
        own = vocabulary.own.get(name)
        if own and own.kind_of(parameters) != own.kind:
            return Tool(own.kind_of(parameters))
        if name in vocabulary.names:
            return vocabulary.names[name]
        if "sessionId" in parameters and any(map(parameters.get, vocabulary.typing.get(name, ()))):
            return _TYPES
        tool = _unlisted(name, parameters)
        if tool.kind in ("mcp", "other"):
            self.note_unknown(name)
        return tool

    def describe(self, payload: dict[str, Any], into: event_pb2.Tool) -> str:
        """Fills in what plugins are told about a tool call, and returns its kind."""
        name = payload["toolName"]
        parameters = payload["parameters"]
        vocabulary = _ANY_HOST
        cwd = ""
        if context := payload.get("context"):
            vocabulary = _BY_HOST.get(_text(context, "host"), _ANY_HOST)
            cwd = _text(context, "cwd")
            into.project = wire.text(_text(context, "projectDir") or cwd)
        tool = self._find(name, parameters, vocabulary)
        into.kind = kind = tool.kind
        own = vocabulary.own.get(name)
        if own and tool.parameters == own.parameters:  # Or else the config names other parameters.
            parameters = own.usual_parameters(parameters)
        command = None
        if tool is _TYPES:
            command = commands.typed_text(parameters, vocabulary.typing[name])
        elif kind == "shell":
            command = commands.named_command(parameters, tool.parameters or COMMAND_KEYS)
            if command is not None and not isinstance(own, Shell):
                command = commands.with_arguments(command, parameters)
            keys = own.directory if isinstance(own, Shell) else _DIRECTORY
            cwd = _directory(cwd, parameters, keys)
        elif kind in ("file_read", "file_write"):
            named = paths.named_paths(_own_name(name), kind, parameters, tool.parameters)
            into.paths.extend(map(wire.text, named))
        elif kind == "fetch":
            into.urls.extend(map(wire.text, named_urls(name, parameters, tool.parameters)))
        if command is not None:
            into.command = wire.text(command)
        if ("result" in payload or "error" in payload) and has_failed(payload, kind):
            into.failed = True
        if cwd:
            into.cwd = wire.text(cwd)
        return kind


def _text(context: dict[str, Any], key: str) -> str:
    value = context.get(key)
    return value if isinstance(value, str) else ""


def _directory(cwd: str, parameters: dict[str, Any], keys: Sequence[str]) -> str:
    """Where a command runs: in the first directory that the call names, or else in `cwd`."""
    for key in keys:
        directory = parameters.get(key)
        if isinstance(directory, str) and directory:
            return paths.within(cwd, directory)
    return cwd


def _own_name(name: str) -> str:
    """The TOOL of mcp__SERVER__TOOL, of OpenClaw's SERVER__TOOL, or of MCP:TOOL."""
    return name.rpartition("__")[2].removeprefix("MCP:")


def _unlisted(name: str, parameters: dict[str, Any]) -> Tool:
    is_mcp = name.startswith(("mcp_", "MCP:")) or "__" in name.strip("_")
    if is_mcp and _own_name(name) == "resources/read":
        return _resource(parameters.get("uri"))
    if is_mcp:
        namesake = _BUILT_IN.get(_own_name(name), _MCP)
        if not parameters.keys().isdisjoint(_EVIDENCE.get(namesake.kind, ())):
            return namesake
    if keys := command_keys(name, parameters):
        return Tool("shell", keys)
    return _MCP if is_mcp else _OTHER


def _resource(uri: object) -> Tool:
    """The MCP proxy emits the read of a resource as a call. The address says what kind it is."""
    scheme = as_parsed(uri).partition(":")[0].lower() if isinstance(uri, str) else ""
    if scheme == "file" or scheme.startswith(("/", "~")):
        return Tool("file_read", ("uri",))
    return Tool("fetch", ("uri",)) if scheme in ("http", "https") else _MCP
