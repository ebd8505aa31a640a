"""The shell's own commands that change its state, and the environment that it starts with."""

import functools
import posixpath
import re

from hookgate_guards._bash import predicted_output
from hookgate_guards._bash.model import LOCALS, UNKNOWN, Call, Shell, is_known, resolve
from hookgate_guards._bash.options import GIT_VARIABLES, Options

# By convention these name a tool, so `$CC -o a a.c` is not a mystery.
_TOOL = re.compile(
    r"(?:\w+_)?(ar|awk|browser|cargo|cc|clang|cmake|cxx|docker|editor|gcc|git|go|grep|java|kubectl"
    r"|ld|make|node|npm|pager|perl|pip|py|pytest|python3?|rm|ruby|sed|sudo|tar|visual|yarn)"
    r"(?:_(?:bin|cmd|exe|executable|path))?"
)
_DEFAULTED = re.compile(r"\$\{([A-Za-z_]\w*):?[-=]")
_STACK = "directory stack"  # Not a name that a script can use.
EXITS_ON_ERROR = "exits on error"
# A variable with such a name holds a place for output, whatever its value is.
_OUTPUT = re.compile(r"(?i)build|dist|out|te?mp|cache|cov|venv|log")


def environment(home: str) -> dict[str, tuple[str, ...]]:
    return dict(_environment(home))


@functools.lru_cache(maxsize=8)
def _environment(home: str) -> dict[str, tuple[str, ...]]:
    values = dict.fromkeys(("$", "!", "?", "#", "RANDOM", "UID", "PPID", "BASHPID"), "0")
    values |= dict.fromkeys(("TMPDIR", "RUNNER_TEMP"), "/tmp")
    values |= dict.fromkeys(("SHELL", "BASH"), "/bin/bash")
    values |= {"HOME": home, "USER": posixpath.basename(home), "IFS": " \t\n", "@": UNKNOWN}
    values |= {"XDG_CACHE_HOME": f"{home}/.cache", "XDG_CONFIG_HOME": f"{home}/.config"}
    return {name: (value,) for name, value in values.items()}


_NOT_ASSIGNED = frozenset((*environment("/"), _STACK, EXITS_ON_ERROR, LOCALS, "OLDPWD", "0"))


def assigned(shell: Shell) -> tuple[tuple[str, str], ...]:
    """The variables that the command has set. Any of them may have been exported earlier."""
    names = shell.variables.keys() - _NOT_ASSIGNED
    return tuple((name, shell.get(name)) for name in sorted(names)) if names else ()


def conventional_program(variable: str) -> str:
    match = _TOOL.fullmatch(variable.lower())
    return match[1] if match else UNKNOWN


def defaulted(command: str) -> list[str]:
    """The variables that a command gives a default, as in ${DIR:-a}. They may be set already."""
    return [name for name in _DEFAULTED.findall(command) if not _OUTPUT.search(name)]


def with_git_variables(argv: tuple[str, ...], shell: Shell) -> tuple[str, ...]:
    """Spells the variables that send git elsewhere as the options that do the same."""
    names = [name for name in GIT_VARIABLES if shell.variables.get(name)]
    options = [f"{GIT_VARIABLES[name]}={shell.get(name)}" for name in names]
    return (argv[0], *options, *argv[1:])


def apply(call: Call, shell: Shell) -> None:
    variables = shell.variables
    match call.program:
        case "cd" | "pushd":
            target = [*Options(call.args).operands, shell.get("HOME")][0]
            if call.program == "pushd":
                variables[_STACK] = (shell.cwd, *variables.get(_STACK, ()))
            target = resolve(shell.get("OLDPWD") if target == "-" else target, shell.cwd)
            variables["OLDPWD"] = (shell.cwd,)
            shell.cwd = target if len(target) < 4096 else UNKNOWN
        case "popd":
            shell.cwd = shell.get(_STACK) or UNKNOWN
            variables[_STACK] = variables.get(_STACK, ())[1:]
        case "read":
            options = Options(call.args, "-a -d -i -n -N -p -t -u")
            line = (call.stdin or UNKNOWN).partition("\n")[0]
            names = options.operands or ["REPLY"]
            words = line.split(None, len(names) - 1) if is_known(line) else []
            for at, name in enumerate(names):
                variables[name] = (words[at] if at < len(words) else line,)
            for name in options.values("-a"):
                variables[name] = tuple(line.split())
        case "mapfile" | "readarray":
            for name in Options(call.args, "-d -n -O -s -u").operands:
                variables[name] = tuple((call.stdin or UNKNOWN).splitlines())
        case "printf" if call.args[:1] == ("-v",) and len(call.args) > 2:
            variables[call.args[1]] = (predicted_output.printf(call.args[2:]),)
        case "set":
            options = Options(call.args, "-o", wrapper=True)
            if options.has("-e") or "errexit" in options.values("-o"):
                variables[EXITS_ON_ERROR] = ("yes",)
            if options.operands and not options.operands[0].startswith("+"):
                variables["@"] = tuple(options.operands)
        case "shift" if variables["@"] != (UNKNOWN,):
            count = call.args[0] if call.args else "1"
            variables["@"] = variables["@"][int(count[:9]) :] if count.isdecimal() else (UNKNOWN,)
        case "unset":
            for name in Options(call.args).operands:
                variables[name] = (" \t\n",) if name == "IFS" else ()
