"""Finds the mistakes in a handler's `match` that would keep it from ever being called.

Most come from other systems, whose matchers are regular expressions or lists in one string.
"""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from hookgate_broker.chain.hooks import Hook
from hookgate_hosts.tools import describe

_BRACKETS = re.compile(r"\[[^][]+\]")  # What stands in brackets is meant literally.
_LIST = re.compile(r"[|,;]")
_REGEX = re.compile(r"^\^|\$$|^\.\*|\.\+|\\|\(\?")
_ARGUMENTS = re.compile(r"\w\(.*\)$")
_REGEX_TAIL = re.compile(r"[_:/-]\.\*")

_TOOL_NAMES = frozenset(describe._BUILT_IN)
_ONE_NAME = "is read as one name; give a list, with each name by itself"
_USE_GLOBS = 'is a regular expression, not a glob such as "web_*"'


class Mistake(NamedTuple):
    """What is wrong with one glob. It is `certain` if no real value could match the glob."""

    text: str
    certain: bool


def mistakes(globs: Sequence[str], hook: Hook) -> Iterator[Mistake]:
    for glob in globs:
        quoted = f"match {glob!r:.80}"
        problem = foreign_syntax(glob)
        if problem:
            # Tools have plain names. A channel's name, or a custom field, may hold anything.
            yield Mistake(f"{quoted} {problem}", certain=hook.has_tool)
        elif hook.has_tool and not glob:
            yield Mistake(f"{quoted} matches no tool; to match all, leave it out", certain=True)
        elif hook.has_tool:
            doubt = _doubt_about_tool(glob, globs)
            if doubt:
                yield Mistake(f"{quoted} {doubt}", certain=False)


def foreign_syntax(glob: str) -> str | None:
    """Why a text seems to be written in some syntax other than that of globs."""
    outside = _BRACKETS.sub("x", glob[:200])
    if _REGEX.search(outside):
        return _USE_GLOBS
    if _LIST.search(outside):
        return _ONE_NAME
    if _ARGUMENTS.search(outside):
        return "is compared with the name alone; check the arguments in the handler"
    if outside.startswith("!"):
        return "cannot exclude a name; check the name in the handler"
    if outside != outside.strip():
        return "starts or ends with a space"
    return None


def _doubt_about_tool(glob: str, globs: Sequence[str]) -> str | None:
    """Something that is probably wrong, though a host could have a tool of such a name."""
    if _REGEX_TAIL.search(glob):
        return 'matches only names with a dot there; in a glob, write "*" for ".*"'
    if " " in glob and all(word in _TOOL_NAMES for word in glob.split()):
        return _ONE_NAME
    if glob in describe.KINDS and glob not in _TOOL_NAMES:
        return "is a kind of tool, not a tool's name; use the option for tool kinds"
    # Hosts spell some names in two ways, such as "Read" and "read", so a known name is trusted.
    # "bash" is the exception: it is the usual way to misspell "Bash".
    if glob != "bash" and any(fnmatchcase(name, glob) for name in _TOOL_NAMES):
        return None
    for name in sorted(_TOOL_NAMES):
        differs_in_case = fnmatchcase(name.lower(), glob.lower())
        if differs_in_case and not any(fnmatchcase(name, other) for other in globs):
            return f"does not match the tool {name!r}, because globs are case-sensitive"
    return None
