"""Reads the scripts that a command runs from disk: shell scripts, Makefiles and package.json.

A project's scripts are full of values that cannot be known, and the agent cannot write those out
as it can in its own command. So only what is definite is kept. These scripts have a budget apart
from the command's, and one that is too much to follow is no reason to stop.
"""

import contextlib
import re
import weakref
from collections.abc import Iterator
from dataclasses import replace

from hookgate_guards._bash import builtins, disk, launches, makefile, packages
from hookgate_guards._bash.interface import Collector
from hookgate_guards._bash.model import (
    Access,
    Budget,
    Call,
    Concern,
    Launch,
    Reading,
    ScriptFile,
    Shell,
    Stored,
    Unreadable,
    is_known,
    resolve,
)

_MAX_SCRIPT_BYTES = 1 << 16
_MAX_TASK_FILE_BYTES = 1 << 18
_STEPS_FOR_ALL = 3_000_000
_STEPS_FOR_ONE = 1_000_000
# A script hands keys and settings to many programs. These are the ones that show or copy them.
_SHOWS = re.compile(r"<|cat|head|tail|less|more|base64|xxd|od|strings|cp|scp|curl|tar|zip")


class StoredScripts:
    """Finds the scripts on disk that one reader's calls would run, and reads them for it."""

    def __init__(self, reader: Collector) -> None:
        # The reader owns this object. A cycle would keep all that it has read in memory.
        self._reader: Collector = weakref.proxy(reader)
        self.budget = Budget(_STEPS_FOR_ALL)
        self.replaced: set[str] = set()  # The files that the command has overwritten.

    def tasks(self, call: Call) -> Iterator[Launch]:
        """What a Makefile or a package.json has a call run."""
        if call.program in makefile.PROGRAMS:
            yield from makefile.written(call, self._reader.budget)
            with contextlib.suppress(Unreadable):
                yield from makefile.stored(call, self._load, self.budget)
        elif call.program in packages.PROGRAMS:
            yield from packages.stored(call, self._load)

    def read_file(self, file: ScriptFile, shell: Shell, parent: Call) -> None:
        path = resolve(file.path, shell.cwd)
        is_run_by_a_shell = file.path == parent.argv[0] or launches.runs_shell_files(parent)
        if is_run_by_a_shell and path not in self.replaced:
            text = self._load(path, _MAX_SCRIPT_BYTES)
            if text and _is_shell(text):
                self.read(Stored(path, text, text, shell.cwd, file.args), shell)

    def read(self, script: Stored, shell: Shell) -> None:
        reader = self._reader
        outer = reader.context
        if script in outer.scripts or self.budget.left <= 0:
            return
        # Only a script that another one sources shares its shell. The command's own stays as it is.
        if script.args is not None or not outer.file:
            shell = Shell(script.cwd, dict(shell.variables))
        if script.args is not None:
            shell.variables |= {"@": script.args, "0": (script.file,), "IFS": (" \t\n",)}
        shell.variables["BASH_SOURCE"] = (script.file,)
        if re.match(r"#!.* -\w*e", script.script):
            shell.variables[builtins.EXITS_ON_ERROR] = ("yes",)
        context = outer._replace(
            text=script.contents, file=script.file, scripts=(*outer.scripts, script)
        )
        if outer.file:
            with reader.within(context):
                reader.script(script.script, shell, None)
            return

        inner = reader.sibling(context)
        inner.budget = budget = Budget(_STEPS_FOR_ONE)
        inner.read(script.script, shell)
        self.budget.left -= _STEPS_FOR_ONE - max(budget.left, 0)
        reader.may_fail_to_enter |= inner.may_fail_to_enter
        _keep_definite(inner.reading, script.file, reader.reading)

    def _load(self, path: str, limit: int = _MAX_TASK_FILE_BYTES) -> str | None:
        if path in self.replaced:
            return self._reader.files[path]
        if not self._reader.sees_disk or self.budget.left <= 0:
            return None
        text = disk.text(path, limit)
        self.budget.left -= 200 + len(text or "") // 4
        return text


def _is_shell(text: str) -> bool:
    first_line = text.partition("\n")[0]
    return not first_line.startswith("#!") or bool(re.search(r"\b(ba|da|k|z|a)?sh\b", first_line))


def _keep_definite(found: Reading, file: str, into: Reading) -> None:
    for call in found.calls:
        if call.source and not is_known(call.cwd):
            into.calls.append(replace(call, source=call.source._replace(is_conditional=True)))
        else:
            into.calls.append(call)
    into.accesses += filter(_is_definite, found.accesses)
    into.sockets += filter(is_known, found.sockets)
    for rule, part in found.concerns:
        # A wrapper such as mvnw saves a tool and runs it. Only text piped to a shell is unseen.
        is_piped = rule == "run-download" and part.startswith("downloaded text")
        if is_piped or rule in ("fork-bomb", "remote-shell"):
            into.concerns.append(Concern(rule, f"{part} (in {file})"))


def _is_definite(access: Access) -> bool:
    if access.kind == "read":
        is_conditional = access.source and access.source.is_conditional
        return bool(_SHOWS.fullmatch(access.by)) and not is_conditional
    return is_known(access.path)
