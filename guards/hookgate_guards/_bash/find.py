"""What a `find` or `fd` command selects, and what it runs on that."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from hookgate_guards._bash.model import SOME, Call, Unreadable
from hookgate_guards._bash.options import Options

PROGRAMS = ("find", "gfind", "fd", "fdfind")
_EXEC = ("-exec", "-execdir", "-ok", "-okdir")
_NAME = re.compile(r"-i?(name|path|wholename|regex)")
_NARROWS = re.compile(r"-([acm](time|min)|[ac]?newer\w*|size|inum|samefile|xtype|i?lname)")
_EVERYTHING = re.compile(r"[*?./+]*")
_MAX_ARGUMENTS = 300
_FD_VALUED = "-e --extension -t --type -d --max-depth -E --exclude -S --size --changed-before"


class Selection(NamedTuple):
    """The paths that one action of a search gets, and the command that it runs on each."""

    paths: list[str]
    command: list[str]  # Empty if the paths are printed.


def selections(call: Call) -> Iterator[Selection]:
    if len(call.args) > _MAX_ARGUMENTS:  # Its roots, names and actions multiply.
        raise Unreadable("it is too complex")
    if call.program in ("fd", "fdfind"):
        yield _fd(call.args)
        return
    args = list(itertools.dropwhile(re.compile(r"-([HLPEXdsx]|O\d)$").match, call.args))
    roots = list(itertools.takewhile(lambda arg: not arg.startswith(("-", "(", "!")), args))
    rest = iter(args[len(roots) :])
    names: list[str] = []
    depth = 0  # Of parentheses.
    negated_at: int | None = None  # The depth at which a `!` applies.
    acted = False
    open_branch = False  # Whether an alternative so far selects everything.

    def paths() -> list[str]:
        ends = [f"{SOME}/{name}" for name in names] if names and not open_branch else ["*"]
        return [f"{root}/{end}" for root in roots or ["."] for end in ends]

    for arg in rest:
        if arg in ("!", "-not"):
            if negated_at is None:
                negated_at = depth
            continue
        if arg == "(":
            depth += 1
        elif arg == ")":
            depth -= 1
        if arg in _EXEC or arg in ("-delete", "-print", "-print0"):
            acted = True
            if arg in _EXEC:
                yield Selection(
                    paths(), [*itertools.takewhile(lambda a: a not in (";", "+"), rest)]
                )
            else:
                yield Selection(paths(), ["rm", "-r", "{}"] if arg == "-delete" else [])
        elif arg in ("-o", "-or", ",") and not depth:
            open_branch = False
            names = []
        elif arg in ("-o", "-or"):
            open_branch |= not names and negated_at is None
        elif arg == "-size" and re.fullmatch(r"\+0\w?", next(rest, "")):
            pass  # All but the empty files.
        elif arg == "-empty" and negated_at is None:
            names = names or ["(empty)"]
        elif _NAME.fullmatch(arg):
            pattern = next(rest, "")
            if negated_at is None and not _EVERYTHING.fullmatch(pattern):
                names.append(re.sub(r"/\**$", "", pattern).rpartition("/")[2] or SOME)
        elif negated_at is None and (
            _NARROWS.fullmatch(arg) or (arg == "-type" and next(rest, 0) == "l")
        ):
            names = names or [SOME]
        if negated_at is not None and depth <= negated_at:
            negated_at = None
    if not acted:
        yield Selection(paths(), [])


def _fd(args: tuple[str, ...]) -> Selection:
    own = list(itertools.takewhile(lambda a: a not in ("-x", "-X", "--exec", "--exec-batch"), args))
    command = list(args[len(own) + 1 :])
    options = Options(own, _FD_VALUED)
    pattern, *roots = options.operands or [""]
    extension = options.value("-e --extension")
    if extension:
        pattern = f"*.{extension}"
    end = "*" if _EVERYTHING.fullmatch(pattern) else f"{SOME}/{pattern}"
    if command and not any("{}" in word for word in command):
        command.append("{}")
    return Selection([f"{root}/{end}" for root in roots or ["."]], command)
