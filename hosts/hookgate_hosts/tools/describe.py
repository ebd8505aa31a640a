"""One vocabulary for every host's tools: a kind, and the command, paths or addresses."""

import fnmatch
import posixpath
import re
import shlex
import typing
from collections.abc import Mapping, Sequence
from typing import Any, Literal
from urllib.parse import unquote

from msgspec import Struct

from hookgate._protocol import wire
from hookgate.v1 import event_pb2
from hookgate_hosts import agents
from hookgate_hosts.agents.host import Host, Shell
from hookgate_hosts.tools import shell_tools
from hookgate_hosts.tools.failure import has_failed
from hookgate_hosts.tools.urls import named_urls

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

_COMMAND = shell_tools.COMMAND_KEYS
_DIRECTORY = ("workdir", "cwd", "directory", "dir_path")
_NAMED_KEY = re.compile(
    r"(?i)\^.|[cm]-.|(?:kp)?enter|return|b?tab|esc(?:ape)?|b(?:ack)?space|up|down|"
    r"left|right|home|end|page(?:up|down)|del(?:ete)?|f\d\d?"
)
_CONTROL = re.compile(r"[\0-\x08\x0b-\x1f\x7f]")

_PATHS = (
    "file_path", "filePath", "path", "paths", "notebook_path", "absolute_path", "dir_path",
    "source", "destination", "source_path", "destination_path", "file", "filename", "file_name",
    "filepath", "directory", "pdf", "pdfs",
)  # fmt: skip
_FILTERS = ("glob", "include", "include_pattern")
_GLOB_TOOLS = frozenset({"Glob", "glob", "glob_search", "search_files"})
_PATCH_TOOLS = frozenset({"ApplyPatch", "apply_patch", "apply-patch"})
_PATCH = ("command", "input", "patch")
# Hosts trim each line of a patch, and JavaScript's idea of white space takes in U+FEFF.
_PATCHED_FILE = re.compile(r"^[^\S\n]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)", re.M)
_RESPELT = re.compile(r"(?i)[@%\0<\t\n\r]|^[\0- ]*file:")
_FILE_URL = re.compile(r"(?i)file:(?://([^/?#]*))?([^?#]*)")
_C0_AND_SPACE = "".join(map(chr, range(0x21)))
_NOT_IN_URLS = str.maketrans("\\", "/", "\t\n\r")
_DECODINGS = 3  # Gemini CLI decodes a path each time that it resolves it.

# An MCP tool takes the kind that its own name suggests only if it has that kind's parameters.
_EVIDENCE = {
    "shell": _COMMAND,
    "file_read": _PATHS,
    "file_write": _PATHS + _PATCH,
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
        if tool is _TYPES:
            if (typed := _typed(parameters, vocabulary.typing[name])) is not None:
                into.command = wire.text(typed)
        elif kind == "shell":
            if (command := _command(parameters, tool.parameters or _COMMAND)) is not None:
                if not isinstance(own, Shell) and (arguments := _line(parameters.get("args"))):
                    # Whether the tool reads `args` is not known, so guards see it both ways.
                    command = f"{command}\n{command} {arguments}"
                into.command = wire.text(command)
            for key in own.directory if isinstance(own, Shell) else _DIRECTORY:
                if isinstance(directory := parameters.get(key), str) and directory:
                    cwd = _within(cwd, directory)
                    break
        elif kind in ("file_read", "file_write"):
            into.paths.extend(map(wire.text, _paths(_own_name(name), tool, parameters)))
        elif kind == "fetch":
            into.urls.extend(map(wire.text, named_urls(name, parameters, tool.parameters)))
        if ("result" in payload or "error" in payload) and has_failed(payload, kind):
            into.failed = True
        if cwd:
            into.cwd = wire.text(cwd)
        return kind


def _text(context: dict[str, Any], key: str) -> str:
    value = context.get(key)
    return value if isinstance(value, str) else ""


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
    if keys := shell_tools.command_keys(name, parameters):
        return Tool("shell", keys)
    return _MCP if is_mcp else _OTHER


def _resource(uri: object) -> Tool:
    """The MCP proxy emits the read of a resource as a call. The address says what kind it is."""
    scheme = _as_parsed(uri).partition(":")[0].lower() if isinstance(uri, str) else ""
    if scheme == "file" or scheme.startswith(("/", "~")):
        return Tool("file_read", ("uri",))
    return Tool("fetch", ("uri",)) if scheme in ("http", "https") else _MCP


def _as_parsed(url: str) -> str:
    """An address with what the URL standard ignores taken out, and with its slashes put right."""
    return url.strip(_C0_AND_SPACE).translate(_NOT_IN_URLS)


def _command(parameters: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    """None if two candidates differ. Joined, one could open a quote that hides the other."""
    found = None
    for key in keys:
        if (value := parameters.get(key)) is not None:
            line = _lines(value) if key == "commands" else _line(value)
            if line is None or found not in (None, line):
                return None
            found = line
    return found


def _typed(parameters: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    """The text that a call types. Enter, or any other key that is not text, ends a line."""
    given = {key: parameters[key] for key in keys if parameters.get(key)}
    pressed = given.pop("keys", [])
    # "literal" is typed before the keys. Any other pair belongs to two different actions.
    if len(given) + bool(pressed and "literal" not in given) > 1 or "hex" in given:
        return None
    parts = [*given.values(), *pressed] if isinstance(pressed, list) else [None]
    if not all(isinstance(part, str) for part in parts):
        return None
    return _CONTROL.sub("\n", "".join([*given.values(), *map(_key, pressed)]))


def _key(token: str) -> str:
    token = token.strip()
    return " " if token.lower() == "space" else "\n" if _NAMED_KEY.fullmatch(token) else token


def _lines(value: object) -> str | None:
    """For a list in which each item is a whole command, and not one word."""
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        return "\n".join(value)
    return _line(value)


def _line(value: object) -> str | None:
    if isinstance(value, list) and all(isinstance(word, str) for word in value):
        return shlex.join(value)
    return value if isinstance(value, str) else None


def _paths(name: str, tool: Tool, parameters: dict[str, Any]) -> list[str]:
    paths = _strings(parameters, tool.parameters or _PATHS)
    if name in _PATCH_TOOLS:
        for patch in _strings(parameters, _PATCH):
            paths += map(str.strip, _PATCHED_FILE.findall(patch.replace("\ufeff", " ")))
    elif tool.kind == "file_read" and not tool.parameters:
        filters = _strings(parameters, (*_FILTERS, "pattern") if name in _GLOB_TOOLS else _FILTERS)
        # One filter is joined to the directory searched. Joining many could take quadratic room.
        paths += [_within(paths[0], filters[0])] if len(paths) == len(filters) == 1 else filters
    if any(map(_RESPELT.search, paths)):
        return list(dict.fromkeys(spelling for path in paths for spelling in _spellings(path)))
    return paths


def _spellings(path: str) -> list[str]:
    """A path as it was written, and each other file that a host may take it to mean.

    Gemini CLI drops NULs and a leading "@" or "@/", and decodes %XX. OpenClaw drops "@" and a
    stray closing tag, and reads file: URLs.
    """
    bare = path.replace("\0", "")
    if (untagged := bare.rstrip(">")).endswith("</arg_value"):
        bare = untagged.removesuffix("</arg_value")
    found = [path, bare]
    if bare.startswith("@"):
        found += [bare := bare[1:], bare.lstrip("/\\")]
    url = _FILE_URL.match(_as_parsed(bare))
    if url:
        host, within = url.groups("")
        found.append(within)
        if host and host.lower() != "localhost":  # Many servers only cut off the "file://".
            found.append(host + within)
    for spelling in found.copy():
        for _ in range(_DECODINGS):
            if "%" in spelling:
                found.append(spelling := unquote(posixpath.normpath(spelling)))
    return list(filter(None, found))


def _within(directory: str, path: str) -> str:
    return path if path.startswith("~") else posixpath.join(directory, path)


def _strings(parameters: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    found = []
    for key in keys:
        if isinstance(value := parameters.get(key), str):
            found.append(value)
        elif isinstance(value, list):
            found += [item for item in value if isinstance(item, str)]
    return found
