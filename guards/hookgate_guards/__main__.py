"""python -m hookgate_guards NAME [--check]: what the broker runs for `builtin = "NAME"`."""

import importlib
import json
import sys

from hookgate_guards.entry import Entry
from hookgate_guards.settings import SetupError, missing, unknown

NAMES = ("paths", "rules", "secrets", "shell")


def main(arguments: list[str]) -> None:
    if not arguments or arguments[1:] not in ([], ["--check"]):
        raise SetupError(f"usage: python -m hookgate_guards {'|'.join(NAMES)} [--check]")
    name = arguments[0]
    if name not in NAMES:
        raise SetupError(unknown("builtin", name, NAMES))
    try:
        guard = importlib.import_module(f"hookgate_guards.{name}")
    except ModuleNotFoundError as error:
        raise missing(f"the module {error.name}") from None
    entry = Entry.from_environment(name)
    if arguments[1:]:
        guard.check(json.load(sys.stdin.buffer), entry)
    else:
        guard.build(entry).run()


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except SetupError as error:
        sys.exit(str(error))
