"""Finds commands that hand the store or an approver's token to a program, to approve with.

For any other file, what a program does inside is not this guard's concern.
"""

import os
import re
from collections.abc import Iterator

from hookgate_guards._base.entry import Entry
from hookgate_guards._base.files import real_path
from hookgate_guards._bash.model import Access, Call, Reading
from hookgate_guards._bash.tool_event import absolute
from hookgate_guards.paths.protection import expanded

_DATABASE_PROGRAM = re.compile(r".*sqlite.*|litecli|duckdb|usql|sqlcipher|datasette")
_INTERPRETER = re.compile(r"(python|pypy|node|bun|deno|ruby|perl|php)[\d.]*")
# A name in SQL, in code or in a `file:` address.
_NAME = re.compile(r"""[^\s'"`(),;:=?]+""")


def of_store(reading: Reading, entry: Entry) -> Iterator[Access]:
    """Any use counts as a change, since SQL can come from a file or be put together in code."""
    files = entry.tables.get("store", {}).get("files")
    if not files:
        return
    for call in filter(_opens_databases, reading.calls):
        store = real_path(files[0])
        names = {*call.args, *_NAME.findall(_text(call))}
        for name in sorted(names):
            path = absolute(name, call.cwd)
            if store in map(real_path, [path, *expanded(path)]):
                yield Access.to(files[0], call.cwd, "write", call.program)


def of_secrets(reading: Reading, entry: Entry) -> Iterator[Access]:
    """A token that is named in a variable, or given to a script, counts as read."""
    for name in entry.tables.get("secret_files", ()):
        secret = absolute(name, entry.directory)
        for call in reading.calls:
            words = [value for _, value in call.environment]
            if _INTERPRETER.fullmatch(call.program) or call.argv[0].startswith("./"):
                words += [arg.rpartition("=")[2] for arg in call.args]
            for word in words:
                if word.endswith(os.path.basename(secret)) and absolute(word, call.cwd) == secret:
                    yield Access.to(secret, call.cwd, "read", call.program)


def _opens_databases(call: Call) -> bool:
    if _DATABASE_PROGRAM.fullmatch(call.program):
        return True
    return bool(_INTERPRETER.fullmatch(call.program)) and "sqlite" in _text(call).lower()


def _text(call: Call) -> str:
    return "\n".join([*call.args, call.stdin or ""])
