"""Reads a command line into every call and file access that it would lead to."""

import posixpath
import re
import shlex
from dataclasses import replace
from fnmatch import fnmatchcase

from hookgate_guards.commands import (
    builtins,
    effects,
    interpreters,
    launches,
    output,
    rough,
    windows,
)
from hookgate_guards.commands.model import (
    FETCHED,
    LOCALS,
    RESERVED,
    UNKNOWN,
    Access,
    Budget,
    Call,
    Concern,
    Launch,
    Node,
    Reading,
    Script,
    ScriptFile,
    Shell,
    Unreadable,
    is_known,
    resolve,
)
from hookgate_guards.commands.parser import Invalid, parse_any
from hookgate_guards.commands.walker import Walker

MAX_CHARACTERS = 1 << 18
_STEPS_TO_SKIM = 50_000
_INSTALLER = re.compile(r"(?i)install|setup|bootstrap")


def read(command: str, cwd: str, home: str, *, powershell: bool = False) -> Reading:
    """What cannot be followed becomes a concern, and the rest is still read."""
    reader = Reader(cwd)
    shell = Shell(cwd, builtins.environment(home))
    command = RESERVED.sub("\ufffd", command.removeprefix("\ufeff"))
    reader.read(command, shell, powershell=powershell)
    return reader.reading


def _as_bash_sees(text: str) -> str:
    """To Bash a carriage return is a letter, but to shfmt it is a space, which could hide code."""
    text = text.replace("\0", "")
    is_crlf = not re.search(r"\\\r|\r(?!\n)|(?<!\r)\n", text)
    return text.replace("\r", "" if is_crlf else "\ufffd")


def _is_mystery(call: Call) -> bool:
    """Whether it could be any program. One of build/test_* is no more hidden than ./test is."""
    if call.program == "[" or (is_known(call.program) and not set(call.program) & set("*?[")):
        return False
    directory = posixpath.dirname(call.argv[0])
    is_local = re.fullmatch(r"\w[\w./-]*|\.(/[\w./-]+)?", directory) and ".." not in directory
    return not is_local or resolve(directory, call.cwd).endswith(("bin", UNKNOWN))


class Reader:
    """Its methods return what the command would print."""

    def __init__(self, start: str) -> None:
        self._start = start
        self.reading, self.budget = Reading(), Budget()
        self.files: dict[str, str] = {}  # What the command itself has written.
        self.forks = 0  # How many pipelines and background jobs enclose this point.
        self.has_fetched = False
        self._functions: dict[str, list[tuple[Walker, Node]]] = {}
        self._unused: set[str] = set()
        self._running: dict[str, int] = {}  # Each function under way, and `forks` at its start.
        self._aliases: dict[str, str] = {}
        self._links: dict[str, str] = {}
        self._unpacked: set[str] = set()
        self._trees: dict[str, tuple[bytes, list[Node]]] = {}
        self._is_skimming = False

    def read(self, command: str, shell: Shell, *, powershell: bool = False) -> None:
        """Follows a whole command. If that proves too much, skims it from the start."""
        start = shell.copy()
        try:
            if len(command) > MAX_CHARACTERS:
                raise Unreadable(f"it is over {MAX_CHARACTERS:,} characters long")
            if powershell:
                self.windows(command, shell, None)
            else:
                self.script(command, shell, None)
            self.read_unused_functions(shell)
            return
        except Unreadable as error:
            self.reading.concerns.append(Concern("unreadable", str(error)))
        except RecursionError:
            self.reading.concerns.append(Concern("unreadable", "it is nested too deeply"))
        skimmer = Reader(self._start)
        skimmer.reading = self.reading
        skimmer._is_skimming = True
        try:
            if powershell:
                skimmer.windows(command, start, None)
            else:
                skimmer.script(command, start, None)
        except Unreadable:
            # This is a rule of its own, so that it holds even where `unreadable` is off.
            self.reading.concerns.append(Concern("unresolved", UNKNOWN))

    def script(self, text: str, shell: Shell, stdin: str | None) -> str:
        text = _as_bash_sees(text)
        if self._is_skimming:
            return self._skim(text, shell, stdin)
        if text not in self._trees:
            try:
                self._trees[text] = parse_any(text, self.budget)
            except Invalid as error:
                self.reading.concerns.append(Concern("unreadable", str(error)))
                if windows.resembles(text):
                    self.windows(text, shell.copy(), stdin)
                return self._skim(text, shell, stdin)
        source, statements = self._trees[text]
        return Walker(self, source).run(statements, shell, stdin)

    def _skim(self, text: str, shell: Shell, stdin: str | None) -> str:
        """Reads each simple command with a budget of its own, so that none can starve the next."""
        walker = Walker(self, text)
        whole = self.budget

        def run(statements: list[Node], shell: Shell) -> None:
            for statement in statements:
                if statement["Cmd"]["Type"] == "Subshell":
                    whole.spend(len(shell.variables))
                    run(statement["Cmd"]["Stmts"], shell.copy())
                    continue
                steps = min(whole.left, _STEPS_TO_SKIM + 4 * len(text))
                self.budget = own = Budget(steps)
                try:
                    walker.statement(statement, shell, stdin)
                except (Unreadable, RecursionError):
                    self.reading.concerns.append(Concern("unreadable", "it is too complex"))
                finally:
                    self.budget = whole
                whole.spend(steps - own.left)

        run(rough.parse(text, whole), shell)
        return UNKNOWN

    def windows(self, text: str, shell: Shell, stdin: str | None) -> str:
        self.budget.spend(20 * len(text))
        self.reading.concerns += windows.concerns(text)
        for argv, is_piped in windows.commands(text, shell):
            for launch in windows.translate(Call(argv, shell.cwd, stdin if is_piped else None)):
                stdin = self._launch(launch, shell, None, "PowerShell")
        return stdin or ""

    def call(self, call: Call, shell: Shell) -> str:
        self.budget.spend(300 + sum(20 + len(word) for word in call.argv) + len(call.stdin or ""))
        self.reading.calls.append(call)
        name = call.argv[0]
        if FETCHED in name:
            self.reading.concerns.append(Concern("run-download", "downloaded text"))
        elif _is_mystery(call):
            self.reading.concerns.append(Concern("unresolved", call.variable or name))
        if call.program == "alias":
            self._aliases.update(arg.partition("=")[::2] for arg in call.args if "=" in arg)
        elif (alias := self._aliases.pop(name, None)) is not None:
            self.script(f"{alias} {shlex.join(call.args)}", shell, call.stdin)
            self._aliases[name] = alias
        builtins.apply(call, shell)
        started = [*launches.launches(call)]
        inner = next((launch.argv for launch in started if isinstance(launch, Call)), ())
        for access in effects.accesses(call, inner):
            self.touch(access)
        self._links.update(output.links(call))
        if "/" in name:
            started.append(ScriptFile(name, call.args))
        else:
            self.budget.spend(len(self.files))
            started += (ScriptFile(p, call.args) for p in self.files if p.endswith(f"bin/{name}"))
        printed = [self._launch(launch, shell, call, call.program) for launch in started]
        if name in self._functions:
            return self._function(name, call, shell)
        for path, text in output.saved(call, self.files):
            self.save(path, text)
        self._unpacked.update(output.unpacked(call, self.files))
        own = output.printed(call, self.files)
        self.has_fetched |= FETCHED in own
        # A wrapper prints what the command inside it does.
        return "".join(printed) if own == UNKNOWN and any(printed) else own

    def touch(self, access: Access) -> None:
        self.budget.spend(len(access.path) + len(self._links))
        self.reading.accesses.append(access)
        for link, target in self._links.items():
            through = posixpath.normpath(access.written + "x").startswith(f"{link}/")
            if through or (access.path == link and access.kind in ("read", "write", "append")):
                path = resolve(target + access.path.removeprefix(link), "/")
                self.reading.accesses.append(access._replace(path=path, written=path))

    def save(self, path: str, text: str, *, append: bool = False) -> None:
        if path != "/dev/null":
            self.files[path] = (self.files.get(path, "") if append else "") + text
            self.budget.spend(len(self.files[path]))

    def define(self, name: str, walker: Walker, body: Node) -> None:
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
                self.reading.concerns.append(Concern("fork-bomb", name))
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
                self.reading.concerns.append(launch)
            case Call() if parent and windows.recognizes(launch, shlex.join(launch.argv)):
                return self.windows(" ".join(launch.argv), shell.copy(), launch.stdin)
            case Call():
                same = parent is None or by in ("builtin", "command")
                return self.call(launch, shell if same else replace(shell.copy(), cwd=launch.cwd))
            case ScriptFile():
                self.budget.spend(20 * len(self.files))
                path = resolve(launch.path, shell.cwd)
                text = self.files.get(path) or "\n".join(
                    text for name, text in self.files.items() if fnmatchcase(name, path[:4096])
                )
                first_line = text.partition("\n")[0]
                if FETCHED in text or (not text and self._was_unpacked(path, shell.cwd, by)):
                    self.reading.concerns.append(Concern("run-download", launch.path))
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
                    if parent and launch.args and (zero := launches.script_name(parent)):
                        variables |= {"0": (zero,), "@": launch.args[1:]}
                return self.script(launch.text, shell, None if launch.text == stdin else stdin)
        return ""
