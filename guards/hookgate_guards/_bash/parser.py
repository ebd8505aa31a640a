"""Turns Bash or zsh into a tree, with mvdan/sh's `shfmt`."""

import contextlib
import functools
import glob
import os
import re
import resource
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from hookgate_guards._base.settings import missing
from hookgate_guards._bash import fast_parser, windows, zsh
from hookgate_guards._bash.model import Budget, Node, Unreadable

_MAX_TREE_BYTES = 16 << 20
_MAX_MEMORY = 512 << 20
_MAX_SECONDS = 30.0  # Only so that a stalled process ends. The broker's own timeout comes first.
_OUT_OF_MEMORY = re.compile(rb"out of memory|cannot allocate memory|stack overflow")
_CONTINUED_COMMENT = re.compile(rb'"Hash": \{\s*"Offset": (\d+)[^}]*\},\s*"Text": ".*\\\\\\n"')
_ENVIRONMENT = {"GOMAXPROCS": "1"}  # A large input must not take every core.


class Invalid(Unreadable):
    """The text breaks the shell's grammar."""


class Tree(NamedTuple):
    """The statements of a script, and the source that their offsets count in."""

    source: bytes | str
    statements: list[Node]


@functools.cache
def shfmt() -> str:
    """The extra's copy, wherever pip put it, or else one on PATH that is new enough."""
    path = next(filter(None, map(shutil.which, _installed_copies())), None)
    if path:
        return path
    path = shutil.which("shfmt")
    if path:
        # Older versions write operators as numbers.
        tree = subprocess.run([path, "--to-json"], input=b"a && b", capture_output=True).stdout
        if re.search(rb'"Op": *"', tree):
            return path
    raise missing("a recent shfmt")


def _installed_copies() -> Iterator[str]:
    """From the package's list of files. `importlib.metadata` would cost each guard megabytes."""
    for folder in sys.path:
        for record in glob.glob("shfmt_py-*.dist-info/RECORD", root_dir=folder or "."):
            with open(os.path.join(folder, record), encoding="utf-8") as lines:
                names = [line.partition(",")[0] for line in lines]
            yield from (os.path.join(folder, n) for n in names if os.path.basename(n) == "shfmt")


def as_bash_sees(text: str) -> str:
    """To Bash a carriage return is a letter, but to shfmt it is a space, which could hide code."""
    text = text.replace("\0", "")
    if "\r" not in text:
        return text
    is_crlf = not re.search(r"\\\r|\r(?!\n)|(?<!\r)\n", text)
    return text.replace("\r", "" if is_crlf else "\ufffd")


def parse_with_shfmt(text: str, budget: Budget, language: str = "bash") -> list[Node]:
    """Raises Unreadable for a fault of the text, and OSError for a fault of the machine."""
    source = bytearray(text.encode())
    while True:
        budget.spend(20_000 + len(text))
        tree = _run_shfmt(bytes(source), language)
        # Bash ends a comment with its line. After a backslash, shfmt would take the next line for
        # more arguments of the same command, and that could hide a command.
        backslashes = [source.find(b"\\\n", int(at)) for at in _CONTINUED_COMMENT.findall(tree)]
        if not backslashes:
            statements: list[Node] = msgspec.json.decode(tree).get("Stmts", [])
            if b"<<" in source and any(_ends_early(h, source) for h in _inner_heredocs(statements)):
                raise Unreadable("a line of a here-document starts with its delimiter")
            return statements
        for at in backslashes:
            source[at] = ord(" ")


def _inner_heredocs(statements: list[Node]) -> Iterator[Node]:
    """The redirections from a here-document that stand in a substitution."""
    pending: list[tuple[object, bool]] = [(statements, False)]
    while pending:
        node, is_inside = pending.pop()
        if isinstance(node, list):
            pending += [(item, is_inside) for item in node]
        elif isinstance(node, dict):
            if is_inside and "Hdoc" in node:
                yield node
            is_inside = is_inside or node.get("Type") in ("CmdSubst", "ProcSubst")
            pending += [(value, is_inside) for value in node.values()]


def _ends_early(heredoc: Node, source: bytearray) -> bool:
    """Whether Bash would run a part of what shfmt takes for the body.

    In a substitution, a line that starts with the delimiter and holds ")" ends the body for Bash.
    """

    def written(node: Node) -> bytes:
        return bytes(source[node["Pos"]["Offset"] : node["End"]["Offset"]])

    delimiter = re.sub(rb"""\$?['"]|\\\n?""", b"", written(heredoc["Word"]))
    body = written(heredoc["Hdoc"])
    lines = body.split(b"\n") + body.replace(b"\\\n", b"").split(b"\n")
    if heredoc["Op"] == "<<-":
        lines = [line.lstrip(b"\t") for line in lines]
    return any(
        b")" in line and line.translate(None, b"\\'\"").startswith(delimiter) for line in lines
    )


def _run_shfmt(source: bytes, language: str) -> bytes:
    """The tree, as JSON."""
    pipe = subprocess.PIPE
    argv = [shfmt(), "-ln", language, "--to-json"]
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, env=_ENVIRONMENT) as process:
        if sys.platform == "linux":  # Its output grows with the square of the nesting.
            with contextlib.suppress(ProcessLookupError):
                resource.prlimit(process.pid, resource.RLIMIT_DATA, (_MAX_MEMORY, _MAX_MEMORY))
        # With a timeout, `communicate` polls for the exit, which adds a millisecond.
        timer = threading.Timer(_MAX_SECONDS, process.kill)
        timer.start()
        tree, errors = process.communicate(source)
        timer.cancel()
    where = re.match(rb"(?:<standard input>:)?(\d+):(\d+):", errors)
    if where:
        raise Invalid(f"it is not valid Bash at line {int(where[1])}, column {int(where[2])}")
    if b"unknown shell language" in errors:
        raise Invalid(f"this shfmt is too old to read {language}")
    # With status 1, shfmt itself refuses the text. A crash gives 2, or a signal.
    if process.returncode == 1 or _OUT_OF_MEMORY.search(errors) or len(tree) > _MAX_TREE_BYTES:
        raise Unreadable("it is too complex")
    if process.returncode:
        raise OSError(f"shfmt stalled or crashed, and ended with status {process.returncode}")
    return tree


def parse(text: str, budget: Budget) -> Tree:
    """Reads text as Bash, or else as zsh."""
    statements = fast_parser.parse(text)
    if statements:
        return Tree(text, statements)
    try:
        return Tree(text.encode(), parse_with_shfmt(text, budget))
    except Invalid as error:
        if windows.resembles(text):
            raise
        budget.spend(len(text) * (10 + text.count("for")))
        longer = zsh.spelled_out(text)
        try:
            return Tree(longer.encode(), parse_with_shfmt(longer, budget, "zsh"))
        except Invalid:
            raise error from None
