"""What reading a command line yields.

Values are plain strings. A character that Unicode reserves for internal use stands for each part
that cannot be known, so that it survives being joined, piped and parsed again.
"""

import posixpath
import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from hookgate_guards._base.files import joined

Node = dict[str, Any]  # Of shfmt's tree.

UNKNOWN = "\ufdd0"
FETCHED = "\ufdd1"  # Unknown, and it came from the network.
SOME = "\ufdd2"  # A path component that stands for a selection, such as a filtered `find`.
HERE = "/\ufdd3/\ufdd3/\ufdd3"  # The working directory, if the host did not say.
CRONTAB = "\ufdd4"  # Follows unknown text that came from `crontab -l`.
LOCALS = "local names"  # A variable that no script can name.
STDIN = ("-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")
RESERVED = re.compile("[\ufdd0-\ufdef]")


def is_known(text: str) -> bool:
    return UNKNOWN not in text and FETCHED not in text


def shown(text: str) -> str:
    """Text as a reason may quote it: short, on one line, with no control characters."""
    text = RESERVED.sub("…", text.replace(HERE, "."))
    return repr(text if len(text) <= 100 else text[:100] + "…")


def resolve(path: str, cwd: str) -> str:
    if not path.startswith((UNKNOWN, FETCHED)):
        path = joined(cwd, path)
    if not is_known(path) and ".." in path.split("/"):
        return UNKNOWN
    path = posixpath.normpath(path)
    return path[1:] if path.startswith("//") else path


class Word(NamedTuple):
    """A word as it was written, and what it expands to."""

    written: str
    values: tuple[str, ...]


class Source(NamedTuple):
    """The simple command or the redirection that led to something, for a reason to quote."""

    words: tuple[Word, ...]
    text: str  # The whole command, or the whole file.
    outer: "Source | None" = None  # What started the script that these words are in.
    file: str = ""  # The script on disk that holds them, if any.
    is_conditional: bool = False  # Whether they are in a branch of that file that may not run.
    is_remote: bool = False  # Whether they run on another machine, or in a container.


@dataclass(slots=True, unsafe_hash=True)
class Call:
    """One program that would run. A bare redirection has the program `:`.

    A call is never changed. It is not frozen only because that takes far longer to build.
    """

    argv: tuple[str, ...]
    cwd: str
    stdin: str | None = None
    variable: str = ""  # The one that named the program, if its value is not known.
    source: Source | None = field(default=None, compare=False, repr=False)
    is_remote: bool = False  # Whether it runs on another machine, or in a container.
    # The variables that the command itself has set by this point, as names and values.
    environment: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    # The words of the Windows command that `argv` stands for, if any.
    windows_argv: tuple[str, ...] = field(default=(), compare=False)
    program: str = field(init=False, compare=False, repr=False)
    args: tuple[str, ...] = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        # In lower case, since macOS and Windows find a program in any case.
        self.program = self.argv[0].rpartition("/")[2].lower().removesuffix(".exe")
        self.args = self.argv[1:]


Kind = Literal["read", "write", "append", "create", "delete", "move", "permissions"]


class Access(NamedTuple):
    """Something done to an absolute path. With `tree`, to all that is under it too."""

    kind: Kind
    path: str
    by: str
    tree: bool = False
    call: Call | None = None
    written: str = ""  # With its `..` and its last `/`, which matter after a symlink.
    source: Source | None = None

    @classmethod
    def to(
        cls, path: str, cwd: str, kind: Kind, by: str, tree: bool = False, call: Call | None = None
    ) -> "Access":
        source = call.source if call else None
        return cls(kind, resolve(path, cwd), by, tree, call, joined(cwd, path), source)


class Concern(NamedTuple):
    """Something found in the shape of a command, and not in any one call."""

    rule: Literal["unreadable", "unresolved", "run-download", "fork-bomb", "remote-shell"]
    part: str


class Script(NamedTuple):
    """Text that a shell would run. With `args` None, it runs in the current shell."""

    text: str
    args: tuple[str, ...] | None = ()
    cwd: str | None = None


class Keys(NamedTuple):
    """Text typed into a running program, which may or may not be a shell."""

    text: str


class Stored(NamedTuple):
    """A script that comes from a file on disk. `contents` is that whole file."""

    file: str
    script: str
    contents: str
    cwd: str
    args: tuple[str, ...] | None = ()


class ScriptFile(NamedTuple):
    """A file that a command would run. With `args` None, it is sourced."""

    path: str
    args: tuple[str, ...] | None = ()


class Context(NamedTuple):
    """Where the reader is: in which text, on which machine, and how surely."""

    text: str = ""  # The whole command, or the whole file.
    file: str = ""  # The script on disk that is being read, if any.
    scripts: tuple[Stored, ...] = ()  # All those that are under way.
    source: Source | None = None
    is_remote: bool = False
    is_conditional: bool = False


Launch = Call | Script | ScriptFile | Keys | Stored | Access | Concern


@dataclass
class Reading:
    """All that one command line would do, in the order in which it would happen."""

    calls: list[Call] = field(default_factory=list)
    accesses: list[Access] = field(default_factory=list)
    concerns: list[Concern] = field(default_factory=list)
    command: str = ""
    written: dict[str, str] = field(default_factory=dict)  # The new text of each file it writes.
    sockets: list[str] = field(default_factory=list)  # Redirections such as /dev/tcp/HOST/PORT.
    windows_scripts: list[str] = field(default_factory=list)  # Text for PowerShell or cmd.exe.
    exported: list[tuple[str, str]] = field(default_factory=list)  # Names and values.


class Unreadable(Exception):
    """A command that cannot be followed. The message says why, and quotes none of it."""


class Budget:
    """Bounds the work on one command, which loops and expansions could make endless.

    It counts steps, about one for each character handled. It never looks at a clock, so a busy
    machine gives the same verdict as an idle one.
    """

    def __init__(self, steps: int = 4_000_000) -> None:
        self.left = steps

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise Unreadable("it is too complex")


@dataclass(slots=True)
class Shell:
    """The state of one shell. Each variable is a list, and "@" holds the arguments."""

    cwd: str
    variables: dict[str, tuple[str, ...]]

    def get(self, name: str) -> str:
        return "".join(self.variables.get(name, (UNKNOWN,))[:1])

    def copy(self) -> "Shell":
        return Shell(self.cwd, dict(self.variables))

    def merge(self, other: "Shell") -> None:
        """Keeps only what holds whichever of two branches ran."""
        if self.cwd != other.cwd:
            self.cwd = UNKNOWN
        for name in self.variables.keys() | other.variables.keys():
            mine = self.variables.get(name, ())
            theirs = other.variables.get(name, ())
            if mine != theirs:
                self.variables[name] = (FETCHED if FETCHED in "".join(mine + theirs) else UNKNOWN,)
