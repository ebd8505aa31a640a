"""Reads a command line into every call and file access that it would lead to."""

import contextlib
import posixpath
import re
import shlex
from contextlib import AbstractContextManager
from fnmatch import fnmatchcase
from typing import Literal

from hookgate_guards._bash import (
    builtins,
    disk,
    effects,
    interpreters,
    launches,
    predicted_output,
    windows,
    wrappers,
)
from hookgate_guards._bash.interface import StatementWalker
from hookgate_guards._bash.model import (
    FETCHED,
    LOCALS,
    RESERVED,
    UNKNOWN,
    Access,
    Budget,
    Call,
    Concern,
    Context,
    Keys,
    Launch,
    Node,
    Reading,
    Script,
    ScriptFile,
    Shell,
    Source,
    Stored,
    Unreadable,
    Word,
    resolve,
)
from hookgate_guards._bash.parser import Invalid, Tree, as_bash_sees, parse
from hookgate_guards._bash.skim import skim
from hookgate_guards._bash.stored import StoredScripts
from hookgate_guards._bash.walker import Walker

Language = Literal["bash", "powershell", "keys"]

MAX_CHARACTERS = 1 << 18
_INSTALLER = re.compile(r"(?i)install|setup|bootstrap")


def read(
    command: str, cwd: str, home: str, *, language: Language = "bash", sees_disk: bool = False
) -> Reading:
    """What cannot be followed becomes a concern, and the rest is still read."""
    if not command.isascii():
        command = RESERVED.sub("\ufffd", command.removeprefix("\ufeff"))
    first = Reader(cwd, Context(command), sees_disk=sees_disk)
    first.read(command, Shell(cwd, builtins.environment(home)), language)
    reading = first.reading

    # That took each `cd` to succeed, and each default to apply. If either may be wrong, what a
    # second reading would destroy counts too.
    deletes = any(access.kind == "delete" for access in reading.accesses)
    unknown = dict.fromkeys(builtins.defaulted(command) if deletes else (), (UNKNOWN,))
    if first.may_fail_to_enter or unknown:
        second = Reader(cwd, Context(command), sees_disk=sees_disk, expects_failure=True)
        second.read(command, Shell(cwd, unknown | builtins.environment(home)), language)
        deletions = [access for access in second.reading.accesses if access.kind == "delete"]
        reading.accesses += deletions
        reading.calls += (access.call for access in deletions if access.call)
        if first.may_fail_to_enter:
            reading.calls += (call for call in second.reading.calls if call.program == "git")
    return reading


def _wrapped(started: list[Launch]) -> tuple[str, ...]:
    """The words of the first command that a program starts, if it starts any."""
    for launch in started:
        if isinstance(launch, Call):
            return launch.argv
    return ()


class _Within:
    """Gives a reader another context for a while. A generator would cost several times as much."""

    def __init__(self, reader: "Reader", context: Context) -> None:
        self._reader = reader
        self._context = context

    def __enter__(self) -> None:
        self._outer = self._reader.context
        self._reader.context = self._context

    def __exit__(self, *error: object) -> None:
        self._reader.context = self._outer


class Reader:
    """Collects what one command, or one script on disk, would do.

    The walker hands it each call and redirection. Its methods return what would be printed.
    """

    def __init__(
        self,
        start: str,
        context: Context | None = None,
        *,
        sees_disk: bool = False,
        expects_failure: bool = False,
    ) -> None:
        self._start = start
        self._sees_disk = sees_disk
        self._expects_failure = expects_failure  # Of a `cd` to a directory that is missing.
        self.context = context or Context()
        self.reading = Reading(command=self.context.text)
        self.budget = Budget()
        self.stored = StoredScripts(self)
        self.files = self.reading.written  # What the command itself has written.
        self.forks = 0  # How many pipelines and background jobs enclose this point.
        self.has_fetched = False
        self.has_tested = False
        self.may_fail_to_enter = False
        self._functions: dict[str, list[tuple[StatementWalker, Node]]] = {}
        self._unused: set[str] = set()
        self._running: dict[str, int] = {}  # Each function under way, and `forks` at its start.
        self._aliases: dict[str, str] = {}
        self._links: dict[str, str] = {}
        self._unpacked: set[str] = set()
        self._trees: dict[str, Tree] = {}
        self._is_skimming = False

    def read(self, script: str, shell: Shell, language: Language = "bash") -> None:
        """Follows a whole script. If that proves too much, skims it from the start."""
        start = shell.copy()
        steps = self.budget.left
        try:
            if len(script) > MAX_CHARACTERS:
                raise Unreadable(f"it is over {MAX_CHARACTERS:,} characters long")
            self._read_as(language, script, shell)
            if not self.context.file:
                self.read_unused_functions(shell)
            return
        except Unreadable as error:
            self.note(Concern("unreadable", str(error)))
        except RecursionError:
            self.note(Concern("unreadable", "it is nested too deeply"))
        self.budget = Budget(steps)
        self._is_skimming = True
        self._running.clear()
        try:
            # Skimming ignores conditions, so nothing in a script on disk is sure to run.
            with self.doubting(True):
                self._read_as(language, script, start)
        except (Unreadable, RecursionError):
            # This is another rule, so that it holds even where `unreadable` is off.
            self.note(Concern("unresolved", "The part of this command that was left unread"))

    def _read_as(self, language: Language, text: str, shell: Shell) -> None:
        if language == "powershell":
            self.windows(text, shell, None)
        elif language == "keys":
            self._keys(text, shell)
        else:
            self.script(text, shell, None)

    @property
    def sees_disk(self) -> bool:
        return self._sees_disk and not self.context.is_remote

    def sibling(self, context: Context) -> "Reader":
        """A reader with the same view of the disk, that has found nothing yet."""
        sibling = Reader(
            self._start, context, sees_disk=self._sees_disk, expects_failure=self._expects_failure
        )
        sibling.stored.budget = self.stored.budget  # All scripts on disk share one.
        return sibling

    def note(self, concern: Concern) -> None:
        if not self.context.is_conditional:
            self.reading.concerns.append(concern)

    def source_of(self, words: list[Word]) -> Source:
        now = self.context
        return Source(
            tuple(words), now.text, now.source, now.file, now.is_conditional, now.is_remote
        )

    def quoting(self, words: list[Word]) -> AbstractContextManager[None]:
        """Marks what is found meanwhile as coming from these words."""
        return self.within(self.context._replace(source=self.source_of(words)))

    def doubting(self, is_doubtful: bool) -> AbstractContextManager[None]:
        """Marks what is found meanwhile in a script on disk as not sure to run."""
        if is_doubtful and self.context.file:
            return self.within(self.context._replace(is_conditional=True))
        return contextlib.nullcontext()

    def within(self, context: Context) -> AbstractContextManager[None]:
        return _Within(self, context)

    def has_failed_to_enter(self, shell: Shell) -> bool:
        """Whether the shell's new directory is missing, and nothing has made it or checked it."""
        if not self.sees_disk or self.has_tested:
            return False
        if builtins.EXITS_ON_ERROR in shell.variables or not disk.is_missing(
            shell.cwd, self._start
        ):
            return False
        self.budget.spend(20 * len(self.reading.calls))
        name = posixpath.basename(shell.cwd)
        for call in self.reading.calls:
            if call.program not in ("cd", "pushd", "echo", "rm") and name in " ".join(call.args):
                return False
        self.may_fail_to_enter = True
        return self._expects_failure

    def script(self, text: str, shell: Shell, stdin: str | None) -> str:
        text = as_bash_sees(text)
        if self._is_skimming:
            return skim(self, text, shell, stdin)
        if text not in self._trees:
            try:
                self._trees[text] = parse(text, self.budget)
            except Invalid as error:
                self.note(Concern("unreadable", str(error)))
                if windows.resembles(text):
                    self.windows(text, shell.copy(), stdin)
                with self.doubting(True):
                    return skim(self, text, shell, stdin)
        source, statements = self._trees[text]
        return Walker(self, source).run(statements, shell, stdin)

    def windows(self, text: str, shell: Shell, stdin: str | None) -> str:
        self.budget.spend(20 * len(text))
        self.reading.concerns += windows.concerns(text)
        self.reading.windows_scripts.append(text)
        for argv, is_piped in windows.commands(text, shell):
            self.budget.spend(len(argv) * len(text) // 1000)
            with self.quoting([Word(word, (word,)) for word in argv if word in text]):
                for launch in windows.translate(Call(argv, shell.cwd, stdin if is_piped else None)):
                    stdin = self._launch(launch, shell, None, "PowerShell")
        return stdin or ""

    def call(self, call: Call, shell: Shell) -> str:
        size = sum(map(len, call.argv)) + len(call.stdin or "")
        self.budget.spend(300 + 20 * len(call.argv) + size)
        call = Call(
            call.argv,
            call.cwd,
            predicted_output.given(call, self.files),
            call.variable,
            source=self.context.source,
            is_remote=self.context.is_remote,
            environment=builtins.assigned(shell),
            windows_argv=call.windows_argv,
        )
        self.reading.calls.append(call)
        name = call.argv[0]
        if FETCHED in name:
            self.note(Concern("run-download", "downloaded text"))
        elif launches.is_unknown_program(call):
            self.note(Concern("unresolved", call.variable or name))
        if call.program == "alias":
            self._aliases.update(arg.partition("=")[::2] for arg in call.args if "=" in arg)
        elif name in self._aliases:
            alias = self._aliases.pop(name)  # An alias is not expanded inside itself.
            self.script(f"{alias} {shlex.join(call.args)}", shell, call.stdin)
            self._aliases[name] = alias
        builtins.apply(call, shell)
        started = [*launches.launches(call), *self.stored.tasks(call)]
        for access in effects.accesses(call, _wrapped(started)):
            self.touch(access)
        self._links.update(predicted_output.links(call))
        if "/" in name:
            started.append(ScriptFile(name, call.args))
        elif self.files:
            self.budget.spend(len(self.files))
            started += (ScriptFile(p, call.args) for p in self.files if p.endswith(f"bin/{name}"))
        printed = self._launch_all(started, shell, call) if started else ""
        if name in self._functions:
            return self._function(name, call, shell)
        for path, text in predicted_output.saved(call, self.files):
            self.save(path, text)
        self._unpacked.update(predicted_output.unpacked(call, self.files))
        own = predicted_output.printed(call, self.files)
        self.has_fetched |= FETCHED in own
        # A wrapper prints what the command inside it does.
        return printed if own == UNKNOWN and printed else own

    def _launch_all(self, started: list[Launch], shell: Shell, parent: Call) -> str:
        is_remote = self.context.is_remote or wrappers.is_remote(parent)
        with self.within(self.context._replace(is_remote=is_remote)):
            return "".join([self._launch(each, shell, parent, parent.program) for each in started])

    def touch(self, access: Access, source: Source | None = None) -> None:
        self.budget.spend(len(access.path) + len(self._links))
        source = source or self.context.source
        if access.source is not source:
            access = access._replace(source=source)
        self.reading.accesses.append(access)
        if access.kind not in ("read", "create") and self.sees_disk:
            self.budget.spend(100)
            path = disk.behind_links(access, self._start)
            if path != access.path:
                self.reading.accesses.append(access._replace(path=path, written=path))
        for link, target in self._links.items():
            through = posixpath.normpath(access.written + "x").startswith(f"{link}/")
            if through or (access.path == link and access.kind in ("read", "write", "append")):
                path = resolve(target + access.path.removeprefix(link), "/")
                self.reading.accesses.append(access._replace(path=path, written=path))

    def save(self, path: str, text: str, *, append: bool = False) -> None:
        if path != "/dev/null":
            self.files[path] = (self.files.get(path, "") if append else "") + text
            self.budget.spend(len(self.files[path]))
            if not append:
                self.stored.replaced.add(path)

    def define(self, name: str, walker: StatementWalker, body: Node) -> None:
        # Which of several definitions holds may depend on a branch, so each is read.
        definitions = self._functions.setdefault(name, [])
        if not any(body is known for _, known in definitions):
            definitions.append((walker, body))
            self._unused.add(name)

    def read_unused_functions(self, shell: Shell) -> None:
        """The shell may live on, and a later command would only show the function's name."""
        while self._unused:
            name = min(self._unused)
            self._function(name, Call((name, UNKNOWN), shell.cwd), shell.copy())

    def _function(self, name: str, call: Call, shell: Shell) -> str:
        self._unused.discard(name)
        if name in self._running:
            if self.forks > self._running[name]:
                self.note(Concern("fork-bomb", name))
            return UNKNOWN
        self._running[name] = self.forks
        outer = dict(shell.variables)
        shell.variables |= {"@": call.args, LOCALS: ()}
        definitions = list(self._functions[name])
        printed = "".join(walker.statement(body, shell, call.stdin) for walker, body in definitions)
        if shell.variables[LOCALS] == (UNKNOWN,):  # Branches made different names local.
            shell.merge(Shell(shell.cwd, outer))
        for local in ("@", LOCALS, *shell.variables[LOCALS]):
            shell.variables[local] = outer.get(local, () if local == LOCALS else (UNKNOWN,))
        del self._running[name]
        return printed

    def _keys(self, text: str, shell: Shell) -> None:
        """What is no shell command here is meant for some other program, and is no fault."""
        concerns = self.reading.concerns
        before = len(concerns)
        self.script(text, shell, None)
        for call in launches.typed(text, shell.cwd):
            self.call(call, shell)
        doubts = ("unreadable", "unresolved")
        concerns[before:] = [found for found in concerns[before:] if found.rule not in doubts]

    def _was_unpacked(self, path: str, cwd: str, by: str) -> bool:
        """An archive's contents are not known, so what runs from where it went counts as one."""
        self.budget.spend(20 * len(self._unpacked))
        places = [place for place in self._unpacked if path.startswith(f"{place.rstrip('/')}/")]
        if places == [self._start] == [cwd] and not _INSTALLER.search(posixpath.basename(path)):
            # Data often lands among the project's own files, which then process it.
            is_own = interpreters.is_interpreter(by) or by == "make"
            return not is_own and not re.search(r"/(\.?venv|node_modules|scripts)/", path)
        return bool(places)

    def _launch(self, launch: Launch, shell: Shell, parent: Call | None, by: str) -> str:
        stdin = parent.stdin if parent else None
        match launch:
            case Access():
                self.touch(launch)
            case Concern():
                self.note(launch)
            case Keys():
                self._keys(launch.text, shell.copy())
            case Stored():
                self.stored.read(launch, shell)
            case Call() if parent and windows.recognizes(launch, shlex.join(launch.argv)):
                return self.windows(" ".join(launch.argv), shell.copy(), launch.stdin)
            case Call():
                if parent is not None and by not in ("builtin", "command"):
                    given = {name: (value,) for name, value in launch.environment}
                    shell = Shell(launch.cwd, shell.variables | given)
                return self.call(launch, shell)
            case ScriptFile():
                self.budget.spend(20 * len(self.files))
                path = resolve(launch.path, shell.cwd)
                text = self.files.get(path) or "\n".join(
                    text for name, text in self.files.items() if fnmatchcase(name, path[:4096])
                )
                if parent:
                    self.stored.read_file(launch, shell, parent)
                first_line = text.partition("\n")[0]
                if FETCHED in text or (not text and self._was_unpacked(path, shell.cwd, by)):
                    self.note(Concern("run-download", launch.path))
                elif text and by in ("make", "gmake"):
                    return self.call(Call((by, "-f", "-"), shell.cwd, text), shell.copy())
                elif first_line.startswith("#!") and "sh" not in first_line:
                    program = posixpath.basename(first_line.split()[-1])
                    return self.call(Call((program,), shell.cwd, text), shell.copy())
                elif text and (text != UNKNOWN or launch.path.startswith("/dev/fd/")):
                    if interpreters.is_interpreter(by):
                        return self.call(Call((by,), shell.cwd, text), shell.copy())
                    return self._launch(Script(text, launch.args), shell, parent, by)
            case Script() if by in windows.SHELLS:
                return self.windows(launch.text, shell.copy(), None)
            case Script():
                if launch.args is not None:
                    variables = shell.variables | {"@": launch.args, "IFS": (" \t\n",)}
                    shell = Shell(launch.cwd or shell.cwd, variables)
                    zero = launches.script_name(parent) if parent and launch.args else None
                    if zero:
                        variables |= {"0": (zero,), "@": launch.args[1:]}
                return self.script(launch.text, shell, None if launch.text == stdin else stdin)
        return ""
