"""The scripts in a package.json that npm, pnpm, Yarn or Bun would run."""

import shlex
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

import msgspec

from hookgate_guards._bash.model import Call, Stored, resolve
from hookgate_guards._bash.options import Options

_MANAGERS = ("npm", "pnpm", "yarn", "bun")
_RUN_SEVERAL = ("run-s", "run-p", "npm-run-all")
PROGRAMS = (*_MANAGERS, *_RUN_SEVERAL)
_DIRECTORY = "--prefix -C --dir --cwd --workspace --filter -F"
_RUN = ("run", "run-script")
_NPM_SHORTCUTS = ("test", "start", "stop", "restart")


class _Package(msgspec.Struct):
    """The part of a package.json that matters here."""

    scripts: dict[str, object] = {}


def stored(call: Call, load: Callable[[str], str | None]) -> Iterator[Stored]:
    valued = f"{_DIRECTORY} -w" if call.program == "npm" else _DIRECTORY
    names, args = _asked_for(call, valued)
    if not names:
        return
    own = call.args[: call.args.index("--")] if "--" in call.args else call.args
    start = PurePosixPath(resolve(Options(own, valued).value(valued), call.cwd))
    # A workspace's name is not always its directory, so then no parent stands in for it.
    is_named = str(start) != call.cwd
    for directory in [start] if is_named else [start, *start.parents[:20]]:
        path = str(directory / "package.json")
        text = load(path)
        if text:
            for script in _scripts(text, names, args):
                yield Stored(path, script, text, str(directory))
            return


def _asked_for(call: Call, valued: str) -> tuple[list[str], list[str]]:
    """The names of the scripts, which may be globs, and the arguments that they are given."""
    if call.program in _RUN_SEVERAL:
        return Options(call.args).operands, []
    name, *args = Options(call.args, valued, wrapper=True).operands or ["install"]
    if name in _RUN:
        name, *args = Options(args, valued, wrapper=True).operands or [""]
    elif name in ("install", "i", "ci"):
        skips_scripts = Options(args).operands or "--ignore-scripts" in args
        return ([] if skips_scripts else ["install", "prepare"]), []
    elif call.program == "npm" and name not in _NPM_SHORTCUTS:
        return [], []
    if call.program == "npm":  # It keeps the options before `--` for itself.
        return [name], Options(args, valued).operands
    return [name], [arg for arg in args if arg != "--"]


def _scripts(text: str, names: list[str], args: list[str]) -> Iterator[str]:
    try:
        scripts = msgspec.json.decode(text, type=_Package).scripts
    except (msgspec.DecodeError, RecursionError):
        return  # The package manager would refuse it too.
    for name in names[:20]:
        for pattern, given in ((f"pre{name}", []), (name, args), (f"post{name}", [])):
            for key, script in scripts.items():
                if isinstance(script, str) and fnmatchcase(key, pattern[:200]):
                    yield f"{script} {shlex.join(given)}"
