"""python -m hookgate_guards NAME: what the broker runs for `builtin = "NAME"`.

With --check, it only validates the settings that it reads as JSON on its input. With --prepare,
it also does the slow work of a first start, however long that takes.
"""

import gc
import importlib
import json
import sys

from hookgate.typos import unknown
from hookgate_guards._base.entry import Entry
from hookgate_guards._base.settings import SetupError, missing

NAMES = ("flow", "hook_script", "network", "notify", "paths", "pins", "rules", "secrets", "shell")


def main(arguments: list[str]) -> None:
    if not arguments or arguments[1:] not in ([], ["--check"], ["--prepare"]):
        raise SetupError(f"usage: python -m hookgate_guards {'|'.join(NAMES)} [--check|--prepare]")
    name = arguments[0]
    if name not in NAMES:
        raise SetupError(unknown("builtin", name, NAMES))
    gc.disable()  # What the imports make lasts as long as the process, so none of it is garbage.
    try:
        guard = importlib.import_module(f"hookgate_guards.{name}")
    except ModuleNotFoundError as error:
        raise missing(f"the module {error.name}", name) from None
    except ImportError as error:  # Such as a library that was built for another system.
        raise missing(f"a library that does not load here ({error})", name) from None
    gc.freeze()
    gc.enable()
    entry = Entry.from_environment(name)
    if not arguments[1:]:
        guard.build(entry).run()
        return
    guard.check(json.load(sys.stdin.buffer), entry)
    if arguments == ["secrets", "--prepare"]:
        guard.prepare()


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except SetupError as error:
        sys.exit(str(error))
