"""Quotes the part of a command that broke a rule, letter for letter.

A reason is logged and shown, and an argument may be a secret. So a quotation holds only the
program, its bare options, the words that broke the rule, and plain words between those. An
ellipsis stands for each gap.
"""

import re

from hookgate_guards._base.files import is_under
from hookgate_guards._bash.model import HERE, RESERVED, Access, Call, Source, Word, resolve

_MAX_LENGTH = 100
_BARE_OPTION = re.compile(r"-[a-zA-Z]{1,4}|--[a-z][a-z-]*|-delete")
_PLAIN = re.compile(r"[a-z][a-z./_-]{0,19}|\.")
_BEFORE_A_SECRET = re.compile(r"(?i)-[apu]|--.*(pass|token|secret|key|auth).*")


def quote(part: str, subject: Call | Access | None, command: str) -> str:
    """`part` names what broke the rule, in the guard's words. `subject` is where it was found."""
    source = subject.source if subject else None
    if subject is None or source is None or not source.words:
        if part in command:
            return f"'{_printable(part)}'"
        return _printable(part).replace("downloaded", "Downloaded", 1)

    file = source.file
    # Text that was decoded or put together was never written, so what ran it is quoted.
    while source.outer and not all(word.written in source.text for word in source.words):
        source = source.outer
    call = subject.call if isinstance(subject, Access) else subject
    wanted = [subject.path] if isinstance(subject, Access) else part.split()
    named = {at for at, word in enumerate(source.words) if _names(word, wanted, subject, call)}
    quotation = _printable(_join(source, named))

    if isinstance(subject, Access):
        notes = [] if subject.path in quotation or RESERVED.match(subject.path) else wanted
    else:
        values = " ".join(value for at in named for value in source.words[at].values)
        notes = [word for word in wanted[1:] if word not in values and not word.startswith("-")]
    note = _printable(" ".join(notes))
    if file:
        note = f"{note}, in {_printable(file)}".removeprefix(", ")
    return f"'{quotation}' ({note})" if note else f"'{quotation}'"


def _names(word: Word, wanted: list[str], subject: Call | Access, call: Call | None) -> bool:
    """Whether a word is the program, or one of those that broke the rule."""
    for value in word.values:
        if value in wanted or (call and value == call.argv[0]):
            return True
        if isinstance(subject, Access) and call and value and not value.startswith("-"):
            # As in of=FILE, and in the directory that `find` starts from.
            path = resolve(value.rpartition("=")[2], call.cwd)
            if is_under(subject.path, path):
                return True
    return False


def _join(source: Source, named: set[int]) -> str:
    last = max(named, default=0)
    text = previous = ""
    is_gap = False
    for at, word in enumerate(source.words):
        is_plain = _PLAIN.fullmatch(word.written) and not _BEFORE_A_SECRET.fullmatch(previous)
        is_option = _BARE_OPTION.fullmatch(word.written) and not (is_gap and at > last)
        if at == 0:
            text = word.written
        elif at in named or is_option or (is_plain and at < last):
            follows = not is_gap and f"{previous} {word.written}" in source.text
            text += f" {word.written}" if follows else f" … {word.written}"
            is_gap = False
        else:
            is_gap = True
        previous = word.written
        if len(text) > _MAX_LENGTH:
            break
    return text


def _printable(text: str) -> str:
    """Short, on one line, and with no control characters."""
    text = text.replace(HERE, ".")
    short = "".join(char if char.isprintable() else "…" for char in text[:_MAX_LENGTH])
    return short if len(text) <= _MAX_LENGTH else f"{short}…"
