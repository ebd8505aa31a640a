"""Commands and files named in another tool's own language or options: sed and tar."""

import re
from collections.abc import Iterator

from hookgate_guards._bash.model import UNKNOWN, Access, Call, Kind, Launch, Script
from hookgate_guards._bash.options import Options, tar_options

_ADDRESS = r"(?:[\d$,~+!\s{}]|/(?:\\.|[^/\\\n])*+/[IM]?)*+"
# An unfinished part takes the rest, or each of many would be searched to the end.
_PART = r"(?:\\.?|(?!(?P=mark))[^\\])*+(?:(?P=mark)|\Z)"
_SED_COMMAND = re.compile(
    rf"(?s){_ADDRESS}(?:[sy](?P<mark>[^\\\n]){_PART}{_PART}(?P<flags>[^;\nw]*)"
    r"|e(?P<command>[^\n]*)|(?P<verb>[rRwW]) *(?P<file>[^\n]+)"
    r"|[aic#](?:\\.|[^\n\\])*+|[^;\n]*)[;\n]?"
)


def sed(call: Call) -> Iterator[Launch]:
    options = Options(call.args, "-e --expression -f --file")
    if options.has("-f --file") and not options.has("-e --expression"):
        return
    for script in options.values("-e --expression") or options.operands[:1]:
        for match in _SED_COMMAND.finditer(script):
            if "e" in (match["flags"] or ""):  # It runs each line, once that has been edited.
                yield Script(UNKNOWN)
            elif match["command"] is not None:
                yield Script(match["command"].strip() or call.stdin or UNKNOWN)
            elif match["file"]:
                kind: Kind = "read" if match["verb"] in "rR" else "write"
                yield Access.to(match["file"], call.cwd, kind, call.program, call=call)


def tar(call: Call) -> Iterator[Launch]:
    options = tar_options(call.args)
    yield from map(Script, options.values("-I --use-compress-program"))
    for name, value in options.given:
        if name == "--to-command" or (name == "--checkpoint-action" and value.startswith("exec=")):
            yield Script(value.removeprefix("exec="))


PROGRAMS = {"sed": sed, "gsed": sed, "tar": tar}
