"""The guards' reading of a shell command, for the authors of plugins. Nothing is ever run.

As a program, this prints the same as JSON. `hookgate read-command` starts it.
"""

import dataclasses
import json
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from hookgate.events import ToolEvent
from hookgate_guards._base.settings import SetupError
from hookgate_guards._bash import reader, tool_event
from hookgate_guards._bash.model import HERE, RESERVED, Access, Call, Reading
from hookgate_guards._bash.options import Options, git_options
from hookgate_guards._net import destinations

__all__ = ["UNKNOWN", "Command", "Destination", "Program", "read_command"]

UNKNOWN = "\ufffd"  # Stands for each part of a text that cannot be known.


@dataclass(frozen=True)
class Program:
    """One program that would run, with its arguments as it would get them."""

    name: str  # In lower case, with no directory and no ".exe".
    args: tuple[str, ...]
    options: tuple[str, ...]  # Their names. `-uf` gives -u and -f, and `--a=b` gives --a.
    operands: tuple[str, ...]  # The other arguments. For git, the first is the subcommand.
    cwd: str
    is_remote: bool  # Whether it runs on another machine, or in a container.

    def has_option(self, *names: str) -> bool:
        """A long option may have been shortened, as `--force` may be to `--forc`."""
        return any(
            given == name or (given.startswith("--") and name.startswith(given))
            for given in self.options
            for name in names
        )


@dataclass(frozen=True)
class Destination:
    """A machine that the command would connect to."""

    host: str | None  # None if it cannot be known, or if only the program's settings name it.
    port: int | None
    program: str
    sends: bool  # Whether the call is made to carry data there, as an upload or a push is.


@dataclass(frozen=True)
class Command:
    """What a command would do. If `unknown` is not empty, it may do more than this."""

    programs: tuple[Program, ...]
    reads: tuple[str, ...]
    writes: tuple[str, ...]  # Files that it makes, changes, moves or deletes.
    deletes: tuple[str, ...]
    destinations: tuple[Destination, ...]
    unknown: tuple[str, ...]  # A sentence for each thing that could not be known.


def read_command(command: str | ToolEvent, cwd: str | None = None) -> Command:
    """Reads a Bash command, or the event of a shell tool, which may also be PowerShell.

    Paths start at `cwd`, or else at the event's directory. With neither, they stay relative.
    """
    if isinstance(command, str):
        start = tool_event.absolute(cwd or ".", HERE)
        return _published(reader.read(command, start, tool_event.home(), sees_disk=True))
    if command.tool_kind != "shell":
        return _published(Reading())
    start = tool_event.absolute(cwd or command.cwd or ".", HERE)
    return _published(tool_event.read_command(command, start))


def _published(reading: Reading) -> Command:
    found = destinations.of_command(reading)
    accesses = [access for access in reading.accesses if not _is_copied_away(access)]
    reads = _paths(access.path for access in accesses if access.kind == "read")
    writes = _paths(access.path for access in accesses if access.kind != "read")
    programs = tuple(_program(call) for call in reading.calls)
    unknown = destinations.doubts(reading)
    if any(concern.rule == "run-download" for concern in reading.concerns):
        unknown.append("it runs code that it downloads")
    unknown += (f"an argument of {p.name} is not known" for p in programs if UNKNOWN in str(p.args))
    if UNKNOWN in "".join(reads + writes):
        unknown.append("a file that it uses is not known")
    unknown += (f"where {one.program} connects to is not known" for one in found if one.is_unknown)
    places = (Destination(one.host, one.port, _text(one.program), one.sends) for one in found)
    return Command(
        programs,
        reads,
        writes,
        _paths(access.path for access in accesses if access.kind == "delete"),
        tuple(dict.fromkeys(places)),
        tuple(dict.fromkeys(map(_text, unknown))),
    )


def _is_copied_away(access: Access) -> bool:
    """The target of a copy to another machine is a destination, and no path on this one."""
    if access.by not in ("scp", "rsync") or access.kind not in ("write", "delete"):
        return False
    target = access.call.args[-1] if access.call else ""
    return ":" in target.partition("/")[0]


def _program(call: Call) -> Program:
    if call.windows_argv:
        call = Call(call.windows_argv, call.cwd, is_remote=call.is_remote)
    args = tuple(map(_text, call.args))
    options = Options(git_options(args).operands if call.program == "git" else args)
    names = tuple(name for name, _ in options.given)
    operands = tuple(options.operands)
    return Program(_text(call.program), args, names, operands, _text(call.cwd), call.is_remote)


def _paths(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_text, paths)))


def _text(text: str) -> str:
    """Without the reader's own marks. A path in a directory that is not known becomes relative."""
    depth = HERE.count("/")
    unnamed = re.match(f"({HERE[:2]}){{1,{depth}}}(/|$)", text)
    if unnamed:
        text = "../" * (depth - unnamed[0].count(HERE[:2])) + text[unnamed.end() :]
        text = text.rstrip("/") or "."
    return RESERVED.sub(UNKNOWN, text)


def _answer(line: bytes) -> dict[str, object]:
    try:
        request = json.loads(line)
    except (ValueError, RecursionError) as error:
        return {"error": f"the line is not JSON: {error}"}
    match request:
        case {"command": str(command)} if isinstance(request.get("cwd"), str | None):
            return dataclasses.asdict(read_command(command, request.get("cwd")))
    return {"error": 'the line must be like {"command": "ls", "cwd": "/app"}'}


def main(arguments: list[str]) -> None:
    """Reads the command and the directory that are given, or else a request from each line."""
    if arguments:
        print(json.dumps(dataclasses.asdict(read_command(*arguments)), indent=2))
        return
    for line in sys.stdin.buffer:
        if line.strip():
            print(json.dumps(_answer(line)), flush=True)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except SetupError as error:
        sys.exit(str(error))
