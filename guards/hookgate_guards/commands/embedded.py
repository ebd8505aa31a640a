"""Commands and files named in another tool's own language or options: sed, make and tar."""

import posixpath
import re
from collections.abc import Iterator

from hookgate_guards.commands.model import (
    FETCHED,
    STDIN,
    UNKNOWN,
    Access,
    Call,
    Kind,
    Launch,
    Script,
    ScriptFile,
)
from hookgate_guards.commands.options import Options, tar_options

_ADDRESS = r"(?:[\d$,~+!\s{}]|/(?:\\.|[^/\\\n])*+/[IM]?)*+"
# An unfinished part takes the rest, or each of many would be searched to the end.
_PART = r"(?:\\.?|(?!(?P=mark))[^\\])*+(?:(?P=mark)|\Z)"
_SED_COMMAND = re.compile(
    rf"(?s){_ADDRESS}(?:[sy](?P<mark>[^\\\n]){_PART}{_PART}(?P<flags>[^;\nw]*)"
    r"|e(?P<command>[^\n]*)|(?P<verb>[rRwW]) *(?P<file>[^\n]+)"
    r"|[aic#](?:\\.|[^\n\\])*+|[^;\n]*)[;\n]?"
)
_MAKE_ASSIGNMENT = re.compile(r"(?m)^(\w+) *[:?]*= *(.*)")
_MAKE_REFERENCE = re.compile(r"\$(?:[({]([^$(){}]*)[)}]|([^({]))")
_MAKE_RECIPE = re.compile(r"(?m)^(?:\t|[^\s#=;:][^\n=;:]*:[^\n=;]*;)[ @+-]*(.*)")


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


def make(call: Call) -> Iterator[Launch]:
    """Every recipe counts, whichever target is asked for."""
    options = Options(call.args, "-f --file --makefile -C --directory -E --eval")
    name, texts = options.value("-f --file --makefile", "Makefile"), options.values("-E --eval")
    if name in STDIN:
        texts.append(call.stdin or "")
    else:
        yield ScriptFile(posixpath.join(options.value("-C --directory"), name))
    text = "\n".join(texts).replace("\\\n", " ")
    if FETCHED in text:
        yield Script(FETCHED)
    variables = {"CURDIR": call.cwd, "RM": "rm -f"} | dict(_MAKE_ASSIGNMENT.findall(text))

    def value(match: re.Match[str]) -> str:
        if match[2]:
            return "$" if match[2] == "$" else "file"  # As for $@ and $<.
        if not match[1].isidentifier():
            return UNKNOWN
        known = variables.get(match[1], "$")
        return f"${{{match[1]}}}" if "$" in known or len(known) > 200 else known

    lines = re.findall(r"\$\(shell ([^()\n]*)\)", text)
    if not options.has("-n --dry-run"):
        lines += _MAKE_RECIPE.findall(text)
    yield from (Script(_MAKE_REFERENCE.sub(value, line)) for line in lines)


def tar(call: Call) -> Iterator[Launch]:
    options = tar_options(call.args)
    yield from map(Script, options.values("-I --use-compress-program"))
    for name, value in options.given:
        if name == "--to-command" or (name == "--checkpoint-action" and value.startswith("exec=")):
            yield Script(value.removeprefix("exec="))


PROGRAMS = {"sed": sed, "gsed": sed, "make": make, "gmake": make, "tar": tar}
