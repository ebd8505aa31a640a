"""The commands that a command starts: through wrappers, shells, containers and other machines."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from hookgate_guards._base.files import is_glob
from hookgate_guards._bash import embedded, find, interpreters, windows, wrappers
from hookgate_guards._bash.model import (
    FETCHED,
    STDIN,
    UNKNOWN,
    Call,
    Concern,
    Keys,
    Launch,
    Script,
    ScriptFile,
    Unreadable,
    is_known,
    resolve,
)
from hookgate_guards._bash.options import Options, git_options, without_dashes
from hookgate_guards._bash.words import unescape

_SHELL = re.compile(r"(a|ba|c|da|fi|k|mk|rba|tc|z)?sh")
_SHELL_VALUED = "-o -O --rcfile --init-file"
_XARGS_VALUED = "-a --arg-file -d --delimiter -E -I -J -L -n --max-args -P --max-procs -s -j --jobs"
_MAX_CALLS = 2000
_TAKES_TEXT = re.compile(r"echo|printf|[ef]?grep|rg|ag|man|tldr|git|logger|say|:")
_STARTS_A_COMMAND = re.compile(r"rm -(rf|fr|Rf|fR)|(ba|z)?sh -\w*c|dd [io]f=.*|mkfs\.\w+ /dev/.*")


def launches(call: Call) -> Iterator[Launch]:
    program = call.program
    args = call.args
    keys = _keys(call)
    if _SHELL.fullmatch(program):
        yield from _shell(call)
    elif program in windows.SHELLS:
        yield from windows.scripts(call)
    elif interpreters.is_interpreter(program):
        yield from interpreters.launches(call)
        yield from wrappers.launches(call)  # Bun and Deno run packages too.
    elif program in find.PROGRAMS:
        for paths, command in find.selections(call):
            yield from _for_each(command, "{}", paths, call)
    elif program in embedded.PROGRAMS:
        yield from embedded.PROGRAMS[program](call)
    elif program in ("xargs", "parallel"):
        yield from _xargs(call)
    elif program == "eval":
        yield Script(" ".join(without_dashes(args)), None)
    elif program in ("source", ".") and args:
        yield Script(call.stdin or "", None) if args[0] in STDIN else ScriptFile(args[0], None)
    elif program == "trap":
        yield from map(Script, Options(args, wrapper=True).operands[:-1][:1])
    elif program == "alias":
        yield from (Script(arg.partition("=")[2]) for arg in args)
    elif program in ("at", "batch"):
        yield Script(call.stdin or "")
    elif program == "crontab" and call.stdin:
        yield from map(Script, re.findall(r"(?m)^(?:@\w+|[\d*]\S*(?: +\S+){4}) +(.*)", call.stdin))
        yield Script(FETCHED if FETCHED in call.stdin else "")
    elif program in ("vi", "vim", "nvim", "ex"):
        yield from (Script(arg.partition("!")[2]) for arg in args if re.match(r"[+:]*!", arg))
    elif program == "java":
        yield from map(ScriptFile, Options(args, "-jar").values("-jar"))
    elif program == "su":
        scripts = Options(args, "-c --command -s").values("-c --command")
        yield from map(Script, scripts or [call.stdin or ""])
    elif keys is not None:
        yield Keys(keys)
    elif program.startswith("git-"):  # Each subcommand is a program too.
        yield Call(("git", program.removeprefix("git-"), *args), call.cwd, call.stdin)
    else:
        if program == "git":
            yield from _git(call)
        yield from [*wrappers.launches(call)] or _guess(call)


def _keys(call: Call) -> str | None:
    """The text that tmux or screen types into a window."""
    if call.program == "screen" and "stuff" in call.args:
        return unescape(" ".join(call.args[call.args.index("stuff") + 1 :])).replace("^M", "\n")
    if call.program == "tmux":
        subcommand, *args = Options(call.args, "-L -S -f", wrapper=True).operands or [""]
        if subcommand in ("send-keys", "send"):
            keys = Options(args, "-t -N", wrapper=True).operands
            return " ".join(re.sub(r"^(Enter|C-\w)$", "\n", key) for key in keys)
    return None


def typed(text: str, cwd: str) -> Iterator[Call]:
    """What typed text would do if the program were Python, Node or a database's prompt."""
    if "(" in text:
        yield Call(("python", "-c", text), cwd)
    if re.match(r"(?i)\s*(drop|delete from|truncate table|flush(all|db))\b", text):
        yield Call(("psql", "-c", text), cwd)


def is_unknown_program(call: Call) -> bool:
    """Whether it could be any program. One of build/test_* is no more hidden than ./test is."""
    if call.program == "[" or (is_known(call.program) and not is_glob(call.program)):
        return False
    directory = posixpath.dirname(call.argv[0])
    is_local = re.fullmatch(r"\w[\w./-]*|\.(/[\w./-]+)?", directory) and ".." not in directory
    return not is_local or resolve(directory, call.cwd).endswith(("bin", UNKNOWN))


def runs_shell_files(call: Call) -> bool:
    return call.program in ("source", ".") or bool(_SHELL.fullmatch(call.program))


def script_name(call: Call) -> str | None:
    """The `$0` in `sh -c SCRIPT NAME ARGS`."""
    options = _shell_options(call)
    is_inline = _SHELL.fullmatch(call.program) and options.has("-c")
    return options.operands[1] if is_inline and len(options.operands) > 1 else None


def _shell_options(call: Call) -> Options:
    args = ["-o" if arg in ("+o", "+O") else re.sub(r"^\+(?=\w+$)", "-", arg) for arg in call.args]
    return Options(args, _SHELL_VALUED, wrapper=True)


def _shell(call: Call) -> Iterator[Launch]:
    options = _shell_options(call)
    first, *rest = options.operands or [""]
    if options.has("-n") and not options.has("-i"):  # It only checks the syntax.
        return
    if options.has("-c"):
        yield Script(first, tuple(rest))
    elif first and first not in STDIN and not options.has("-s"):
        yield ScriptFile(first, tuple(rest))
    elif call.stdin == FETCHED and options.has("-i"):
        yield Concern("remote-shell", f"{call.program} -i")
    elif call.stdin:
        yield Script(call.stdin, tuple(arg for arg in options.operands if arg not in STDIN))


def _guess(call: Call) -> Iterator[Call]:
    """No table holds every wrapper, but some pairs of words can only start a command."""
    if not _TAKES_TEXT.fullmatch(call.program):
        for at in range(1, len(call.argv) - 1):
            if _STARTS_A_COMMAND.fullmatch(" ".join(call.argv[at : at + 2])):
                yield Call(call.argv[at:], call.cwd, call.stdin)
                return


def _xargs(call: Call) -> Iterator[Launch]:
    options = Options(call.args, _XARGS_VALUED, wrapper=True)
    command = options.operands
    text = call.stdin
    if ":::" in command:
        at = command.index(":::")
        text = "\n".join(command[at + 1 :])
        command = command[:at]
    if text is None or options.has("-a --arg-file"):
        text = UNKNOWN
    for delimiter in filter(None, ["\0", *options.values("-d --delimiter")]):
        text = text.replace(delimiter, "\n")
    placeholder = options.value("-I -J --replace") or ("{}" if options.has("-i --replace") else "")
    if call.program == "parallel":
        line = " ".join(command)
        command = ["sh", "-c", line if "{}" in line else line + " {}"]
        placeholder = "{}"
    if placeholder:
        yield from _for_each(command, placeholder, text.splitlines(), call)
    elif command:
        whole = options.has("-0 --null -d --delimiter")
        items = text.splitlines() if whole else re.findall(r"""(?:"[^"]*"|'[^']*'|\S)+""", text)
        yield Call((*command, *(item.strip("'\"") for item in items)), call.cwd)


def _for_each(command: list[str], mark: str, items: Sequence[str], call: Call) -> Iterator[Call]:
    size = sum(word.count(mark) + 1 for word in command) * sum(len(item) + 50 for item in items)
    if len(items) > _MAX_CALLS or size > 1 << 22:
        raise Unreadable("it is too complex")
    for item in items if command else ():
        yield Call(tuple(word.replace(mark, item) for word in command), call.cwd)


def _git(call: Call) -> Iterator[Launch]:
    options = git_options(call.args)
    subcommand, *args = options.operands or [""]
    for setting in options.values("-c"):
        key, _, value = setting.partition("=")
        if key == f"alias.{subcommand}":
            start = value[1:] if value.startswith("!") else f"git {value}"
            yield Script(f"{start} {shlex.join(args)}")
        elif re.fullmatch(r"(?i)core\.(pager|editor|sshcommand|fsmonitor)", key):
            yield Script(value)
    if subcommand == "config":
        yield from (Script(arg[1:]) for arg in args if arg.startswith("!"))
    elif subcommand == "rebase":
        yield from map(Script, Options(args, "-x --exec").values("-x --exec"))
