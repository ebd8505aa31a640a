"""Recognises a tool that takes a command line, although no table lists its name.

The evidence is the words of its name, the name of a parameter, and that parameter's text.
"""

import functools
import re
from typing import Any, NamedTuple

COMMAND_KEYS = ("command", "cmd", "commands", "command_line", "commandLine", "CommandLine")
_SCRIPT_KEYS = ("script", "code", "input")

_SHELL_WORDS = frozenset({
    "shell", "bash", "sh", "zsh", "powershell", "pwsh", "terminal", "ssh", "tmux", "subprocess",
})  # fmt: skip
_RUNNING_WORDS = frozenset({"exec", "execute", "executor", "run", "runner", "spawn", "system"})
# These take commands in another language.
_OTHER_LANGUAGES = frozenset({
    "sql", "db", "database", "query", "postgres", "postgresql", "mysql", "sqlite", "redis", "mongo",
    "mongodb", "python", "ipython", "js", "javascript", "code", "browser", "editor", "vscode",
    "vim", "gdb", "lldb", "debugger", "rcon",
})  # fmt: skip
# These talk about a command, and do not run it.
_TALKING_WORDS = frozenset({
    "explain", "check", "validate", "lint", "suggest", "describe", "analyze", "parse", "search",
})  # fmt: skip

_SHELL_COMMAND = re.compile(
    r"(?:^|[;&|\n])[ \t]{0,20}(?:/usr)?(?:/s?bin/)?(?:sudo|rm|mv|cp|dd|ls|cat|cd|chmod|chown|curl"
    r"|wget|git|npm|npx|pip|docker|kubectl|terraform|ssh|bash|sh|tar|grep|rsync|mkfs[.\w]*) +\S"
)
_SQL = re.compile(
    r"(?i)\s*(select|insert\s+into|update\s+\S+\s+set|delete\s+from|with|pragma|explain"
    r"|(create|alter|drop|truncate)\s+(table|index|view|schema|database))\s"
)
_MAX_NAME = 256


class _Name(NamedTuple):
    """What the words of a tool's name suggest."""

    shell: bool
    runs: bool
    other_language: bool
    only_talks: bool


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


@functools.lru_cache(maxsize=1024)
def _read_name(name: str) -> _Name:
    words = _words(name)
    own_words = _words(name.rpartition("__")[2])  # Without the name of its MCP server.
    runs = not words.isdisjoint(_RUNNING_WORDS)
    return _Name(
        shell=not words.isdisjoint(_SHELL_WORDS),
        runs=runs,
        other_language=not words.isdisjoint(_OTHER_LANGUAGES),
        only_talks=not runs and not own_words.isdisjoint(_TALKING_WORDS),
    )


def command_keys(tool_name: str, parameters: dict[str, Any]) -> tuple[str, ...]:
    """The parameters that hold a command line. There are none if the tool is no shell."""
    name = _read_name(tool_name[-_MAX_NAME:])
    if name.only_talks:
        return ()
    keys = tuple(key for key in COMMAND_KEYS if key in parameters)
    if name.shell and not name.other_language:
        return keys or tuple(key for key in _SCRIPT_KEYS if key in parameters)
    for key in keys:
        text = _text(key, parameters[key])
        if _SHELL_COMMAND.search(text):
            return keys
        if text and name.runs and not name.other_language and not _SQL.match(text):
            return keys
    return ()


def _text(key: str, value: object) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ("\n" if key == "commands" else " ").join(value)
    return value if isinstance(value, str) else ""
