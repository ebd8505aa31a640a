"""Turns Bash into a tree, with mvdan/sh's `shfmt`."""

import contextlib
import functools
import importlib.metadata
import re
import resource
import shutil
import subprocess
import sys
import threading
import time

import msgspec

from hookgate_guards.commands import plain
from hookgate_guards.commands.model import Budget, Node, Unreadable
from hookgate_guards.settings import missing

_MAX_TREE_BYTES = 16 << 20
_MAX_MEMORY = 512 << 20
_ENVIRONMENT = {"GOMAXPROCS": "1"}  # A large input must not take every core.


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
    return plain.parse(text) or parse_with_shfmt(text, budget)


def parse_with_shfmt(text: str, budget: Budget) -> list[Node]:
    budget.spend(20_000 + len(text))
    pipe = subprocess.PIPE
    argv = [shfmt(), "-ln", "bash", "--to-json"]
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, env=_ENVIRONMENT) as process:
        if sys.platform == "linux":  # Its output grows with the square of the nesting.
            resource.prlimit(process.pid, resource.RLIMIT_DATA, (_MAX_MEMORY, _MAX_MEMORY))
        # With a timeout, `communicate` polls for the exit, which adds a millisecond.
        timer = threading.Timer(budget.deadline - time.monotonic(), process.kill)
        timer.start()
        tree, errors = process.communicate(text.encode())
        timer.cancel()
    if where := re.match(rb"(?:<standard input>:)?(\d+):(\d+):", errors):
        raise Unreadable(f"it is not valid Bash at line {int(where[1])}, column {int(where[2])}")
    if process.returncode or len(tree) > _MAX_TREE_BYTES:
        raise Unreadable("it is too complex")
    statements: list[Node] = msgspec.json.decode(tree).get("Stmts", [])
    return statements
