"""Tells a write that replaces a file's contents from one that only edits them.

`sed -i`, `sort f > t && mv t f` and a heredoc that repeats most of the file are edits.
`> f`, `cp .env.example .env` and `git show HEAD:f > f` replace what was there.
"""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple

from hookgate_guards._base.files import is_glob, is_under, real_path
from hookgate_guards._bash.model import RESERVED, Access, Call, Reading, resolve
from hookgate_guards._bash.options import Options
from hookgate_guards.shell import files
from hookgate_guards.shell.conversation import MAX_PATHS
from hookgate_guards.shell.discards import GitCall

_REPLACES = (">", ">|", "&>", ">&", "tee", "truncate", "dd", "curl")
_COPIES = ("cp", "mv", "install", "ln")
_SPARES_THE_TARGET = "-n --no-clobber -i --interactive -b --backup"


class Overwrite(NamedTuple):
    """An access that replaces the file at the real `path`, perhaps by a copy of `source`."""

    access: Access
    path: str
    source: str | None


def replaced(reading: Reading, is_draft: Callable[[str], bool]) -> Iterator[Overwrite]:
    """Each write that replaces an existing file.

    `is_draft` tells the files in which the agent may have prepared an edit.
    """
    for access in reading.accesses:
        if access.kind != "write" or RESERVED.search(access.path):
            continue
        for path, source in _written(access):
            if not os.path.isfile(path) or _is_tested(path, reading):
                continue
            if _is_carried_over(path, access, reading):
                continue
            if source is None:
                is_edit = _keeps_lines(path, reading.written.get(path, "").encode(errors="replace"))
            elif source in reading.written:
                is_edit = _keeps_lines(path, reading.written[source].encode(errors="replace"))
            else:
                new = files.contents(source) or b""
                is_edit = _keeps_lines(path, new, share=0.5 if is_draft(source) else 1)
            if not is_edit:
                yield Overwrite(access, real_path(path), source)


def _written(access: Access) -> Iterator[tuple[str, str | None]]:
    """The paths that an access writes whole, each with the file that it copies there, if any."""
    if access.by in _REPLACES:
        for path in files.matches(access.path, MAX_PATHS):
            yield path, None
        return
    for source in _sources(access.call):
        if os.path.isdir(source):
            if access.tree and os.path.basename(source) == os.path.basename(access.path):
                for path in files.files_under(source, MAX_PATHS):
                    yield access.path + path.removeprefix(source), path
        elif is_glob(access.path):
            yield os.path.join(os.path.dirname(access.path), os.path.basename(source)), source
        elif _is_copied_to(source, access):
            yield access.path, source


def _sources(call: Call | None) -> list[str]:
    """The files that a call would copy or move over whatever is in the way."""
    if call is None:
        return []
    git = GitCall.of(call) if call.program == "git" else None
    if call.program in _COPIES:
        directory = call.cwd
        options = Options(call.args, "-t --target-directory -m -o -g")
    elif git and git.subcommand == "mv":
        directory = git.directory
        options = git.options
    else:
        return []
    needs_force = call.program in ("ln", "git")
    if options.has(_SPARES_THE_TARGET) or (needs_force and not options.has("-f --force")):
        return []
    names = options.operands if options.has("-t --target-directory") else options.operands[:-1]
    return [path for name in names for path in files.matches(resolve(name, directory), MAX_PATHS)]


def _is_copied_to(source: str, access: Access) -> bool:
    """Whether the access is to the last operand, or to the source's name in that directory."""
    if source == access.path or access.call is None:
        return False
    name = os.path.basename(access.path)
    return name in (os.path.basename(source), os.path.basename(access.call.args[-1]))


def _is_tested(path: str, reading: Reading) -> bool:
    """As in `[ -f .env ] || cp .env.example .env`, which writes only a missing file."""
    for call in reading.calls:
        tests_a_file = call.program in ("[", "test") and {"-e", "-f", "-s"} & set(call.args)
        if tests_a_file and any(resolve(arg, call.cwd) == path for arg in call.args):
            return True
    return False


def _is_carried_over(path: str, write: Access, reading: Reading) -> bool:
    """Whether the command first reads the file and writes another, which is a draft or a backup."""
    has_read = False
    for access in reading.accesses:
        if access is write:
            break
        has_read |= access.kind in ("read", "move") and access.path == path
    others = (access.path for access in reading.accesses if access.kind == "write")
    return has_read and any(
        not is_under(other, path) and not other.startswith("/dev/") for other in others
    )


def _keeps_lines(path: str, new: bytes, share: float = 0.5) -> bool:
    """Whether the new contents repeat at least this share of the file's lines."""
    data = files.contents(real_path(path))
    if data is None:
        return False
    old_lines = {line.strip() for line in data.splitlines()} - {b""}
    new_lines = {line.strip() for line in new.splitlines()}
    return len(old_lines & new_lines) >= share * len(old_lines)
