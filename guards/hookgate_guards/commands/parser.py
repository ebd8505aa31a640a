"""Turns Bash into a tree, with mvdan/sh's `shfmt`."""

import contextlib
import functools
import importlib.metadata
import re
import resource
import shutil
import subprocess
import sys
import time
from typing import Any

import msgspec

from hookgate_guards.commands.model import Budget, Unreadable
from hookgate_guards.settings import missing

Node = dict[str, Any]

_MAX_TREE_BYTES = 16 << 20
_MAX_MEMORY = 512 << 20
_PLAIN_WORD = r"""[\w./:=@%+,~*-]+|'[^'\r\n]*'|"[^"$`\\\r\n]*\""""
_PLAIN_COMMAND = re.compile(rf"([\w./-]+)(?: +(?:{_PLAIN_WORD}))*+ *", re.ASCII)
_KEYWORDS = re.compile(
    "case|coproc|declare|do|done|elif|else|esac|export|fi|for|function|if|let|local|nameref"
    "|readonly|select|then|time|typeset|until|while"
)


@functools.cache
def shfmt() -> str:
    """The extra's copy, wherever pip put it, or else one on PATH that is new enough."""
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("shfmt-py") or ():
            if file.name == "shfmt" and (path := shutil.which(str(file.locate()))):
                return path
    if path := shutil.which("shfmt"):
        # Older versions write operators as numbers.
        tree = subprocess.run([path, "--to-json"], input=b"a && b", capture_output=True).stdout
        if re.search(rb'"Op": *"', tree):
            return path
    raise missing("a recent shfmt")


def parse(text: str, budget: Budget) -> list[Node]:
    """The statements of a script."""
    match = _PLAIN_COMMAND.fullmatch(text)
    if match and not _KEYWORDS.fullmatch(match[1]):  # Starting a process costs far more.
        words = [_plain_word(word) for word in re.finditer(_PLAIN_WORD, text)]
        return [{"Cmd": {"Type": "CallExpr", "Args": words}}]
    return parse_with_shfmt(text, budget)


def _plain_word(match: re.Match[str]) -> Node:
    word = match[0]
    kind, value = ("SglQuoted", word[1:-1]) if word[0] in "'\"" else ("Lit", word)
    return {"Parts": [{"Type": kind, "Value": value}]}


def parse_with_shfmt(text: str, budget: Budget) -> list[Node]:
    budget.spend(20_000 + len(text))
    pipe = subprocess.PIPE
    argv = [shfmt(), "-ln", "bash", "--to-json"]
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, env={}) as process:
        if sys.platform == "linux":  # Its output grows with the square of the nesting.
            resource.prlimit(process.pid, resource.RLIMIT_DATA, (_MAX_MEMORY, _MAX_MEMORY))
        try:
            tree, errors = process.communicate(text.encode(), budget.deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            process.kill()
            raise Unreadable("it is too complex") from None
    if where := re.match(rb"(?:<standard input>:)?(\d+):(\d+):", errors):
        raise Unreadable(f"it is not valid Bash at line {int(where[1])}, column {int(where[2])}")
    if process.returncode or len(tree) > _MAX_TREE_BYTES:
        raise Unreadable("it is too complex")
    statements: list[Node] = msgspec.json.decode(tree).get("Stmts", [])
    return statements
