"""Expands words as Bash would: quotes, braces, `~`, variables and substitutions. Globs stay."""

import posixpath
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import Any

from hookgate_guards._bash import zsh
from hookgate_guards._bash.model import (
    FETCHED,
    RESERVED,
    UNKNOWN,
    Budget,
    Node,
    Shell,
    Unreadable,
    is_known,
)

# While a word is put together, these stand for the characters that were not quoted.
_OPEN, _COMMA, _CLOSE, _TILDE, _SPLIT, _QUOTED = map(chr, range(0xFDE0, 0xFDE6))
_ACTIVE = {"{": _OPEN, ",": _COMMA, "}": _CLOSE, "~": _TILDE}
_ACTIVATE_BRACES = str.maketrans("{,}", _OPEN + _COMMA + _CLOSE)
_RESTORED = {mark: char for char, mark in _ACTIVE.items()} | {_QUOTED: ""}
_UNQUOTED_SPECIAL = re.compile(r"(?s)\\(.)|[{,}~]")
_QUOTED_ESCAPE = re.compile(r'\\([$`"\\])|\\\n')
_BRACES = re.compile(f"{_OPEN}([^{_OPEN}{_CLOSE}]*){_CLOSE}")
_HOME = re.compile(f"(?:^|(?<==)){_TILDE}([\\w.+-]*)(?=/|$)")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}|0?[0-7]{1,3}|.)")
_ESCAPES = dict(zip("abefnrtv\\'\"", "\a\b\x1b\f\n\r\t\v\\'\"", strict=True))
_MAX_RANGE = 32
_STEPS_FOR_A_PART = 10
_STEPS_FOR_A_FIELD = 40
# Most words hold nothing that expands.
_is_plain = re.compile(r"[\w./:=+*%@-]+", re.ASCII).fullmatch


def unescape(text: str) -> str:
    """Reads the backslash escapes of $'...', printf and most languages."""

    def character(match: re.Match[str]) -> str:
        code = match[1]
        if code[0] in "01234567":
            return chr(int(code, 8))
        if len(code) == 1:
            return _ESCAPES.get(code, match[0])
        number = int(code[1:], 16)
        return chr(number) if number < 0xD800 else "\ufffd"

    return _ESCAPE.sub(character, text) if "\\" in text else text


class Words:
    """Expands words with one shell's variables.

    `substitute` reads a command or process substitution, and returns what takes its place.
    """

    def __init__(self, shell: Shell, substitute: Callable[[Node], str], budget: Budget) -> None:
        self._shell = shell
        self._substitute = substitute
        self._budget = budget

    def fields(self, words: Iterable[Node]) -> list[str]:
        return [field for word in words for field in self.fields_of(word)]

    def fields_of(self, word: Node) -> tuple[str, ...]:
        parts = word.get("Parts", ())
        if len(parts) == 1 and parts[0]["Type"] == "Lit" and _is_plain(parts[0]["Value"]):
            text = parts[0]["Value"]
            self._budget.spend(_STEPS_FOR_A_PART + len(text) + _STEPS_FOR_A_FIELD)
            return (text,)
        joined = self._join(word, "split")
        if _OPEN not in joined and _SPLIT not in joined:
            return (self._finish(joined),) if joined else ()
        fields = (field for text in self._braces(joined) for field in text.split(_SPLIT))
        return tuple(self._finish(field) for field in fields if field)

    def text(self, word: Node | None, *, heredoc: bool = False) -> str:
        """A word that is not split, such as the value in an assignment."""
        joined = self._join(word or {}, "quoted" if heredoc else "whole")
        return self._finish(joined).replace(_SPLIT, " ")

    def search(self, node: Any) -> None:
        """Reads the substitutions in a part of the tree whose value does not matter."""
        if isinstance(node, dict) and node.get("Type") in ("CmdSubst", "ProcSubst"):
            self._substitute(node)
        elif isinstance(node, dict | list):
            self._budget.spend(5)
            for child in node.values() if isinstance(node, dict) else node:
                self.search(child)

    def _finish(self, text: str) -> str:
        self._budget.spend(_STEPS_FOR_A_FIELD)
        if text.isascii():  # Then it holds none of the marks.
            return text
        if _TILDE in text:
            text = _HOME.sub(self._home, text)
        for mark, character in _RESTORED.items():
            text = text.replace(mark, character)
        return text

    def _home(self, match: re.Match[str]) -> str:
        home = self._shell.get("HOME")
        special = {"": home, "+": self._shell.cwd, "-": self._shell.get("OLDPWD"), "root": "/root"}
        return special.get(match[1], home if home.endswith(f"/{match[1]}") else f"/home/{match[1]}")

    def _join(self, word: Node, mode: str) -> str:
        pieces: list[str] = []
        for part in word.get("Parts", ()):
            if mode == "split" and part["Type"] == "Lit" and part["Value"].startswith("("):
                # Only zsh allows a bare parenthesis in a word.
                before = pieces.pop() if pieces else ""
                piece = zsh.glob(before, part["Value"]).translate(_ACTIVATE_BRACES)
            else:
                piece = self._part(part, mode)
            pieces.append(piece)
            self._budget.spend(_STEPS_FOR_A_PART + len(piece))
        return "".join(pieces)

    def _part(self, part: Node, mode: str) -> str:
        value: str = part.get("Value", "")
        match part["Type"]:
            case "Lit" if mode == "quoted":
                return _QUOTED_ESCAPE.sub(r"\1", value) if "\\" in value else value
            case "Lit":
                return _UNQUOTED_SPECIAL.sub(_marked, value)
            case "SglQuoted":
                return _QUOTED + (unescape(value).partition("\0")[0] if "Dollar" in part else value)
            case "DblQuoted":
                return _QUOTED + self._join(part, "quoted")
            case "ExtGlob":
                if re.search(r"\$\(|`", part["Pattern"].get("Value", "")):
                    raise Unreadable("a pattern in it holds a substitution")
                pattern = part["Pattern"].get("Value", "")
                if part["Op"] == "*(" and "|" not in pattern:  # Far more often zsh's than Bash's.
                    return zsh.glob("*", f"({pattern})")
                return "*" if part["Op"] == "!(" else f"*{pattern}*"
            case "ParamExp":
                value = self._parameter(part)
            case "CmdSubst" | "ProcSubst":
                value = self._substitute(part)
            case _:  # Arithmetic.
                self.search(part)
                return "0"
        separators = self._shell.get("IFS") if mode == "split" else ""
        return value.translate(dict.fromkeys(map(ord, separators), _SPLIT))

    def _parameter(self, part: Node) -> str:
        name = part.get("Param", {}).get("Value", "")
        index = self.text(part["Index"]) if "Parts" in part.get("Index", ()) else None
        if index is None:
            self.search(part.get("Index"))
        values = self._lookup(name, index)
        if "Excl" in part:
            values = self._lookup("".join(values or UNKNOWN), None)
        value = UNKNOWN if values is None else _SPLIT.join(values)
        if "Length" in part:
            return "0"
        if part.keys() & {"Flags", "Modifiers", "NestedParam"}:  # As in zsh's ${(f)x} and ${x:h}.
            self.search(list(part.values()))
            return FETCHED if FETCHED in value else UNKNOWN
        if "Slice" in part:
            bounds = [part["Slice"].get(key) for key in ("Offset", "Length")]
            self.search(bounds)
            start, count = (_literal(bound) if bound else "9999" for bound in bounds)
            if is_known(value) and _SPLIT not in value and (start + count).isdecimal():
                return value[int(start[:9] or 0) :][: int(count[:9] or 0)]
            return UNKNOWN
        if "Repl" in part:
            old, new = (self.text(part["Repl"].get(key)) for key in ("Orig", "With"))
            if not is_known(old) or re.search(r"^$|^[#%]|[*?[]", old):
                return UNKNOWN
            self._budget.spend(value.count(old) * len(new))
            return value.replace(old, new, -1 if "All" in part["Repl"] else 1)
        if "Exp" in part:
            operand = self.text(part["Exp"].get("Word"))
            value = _operate(part["Exp"]["Op"], value, operand, unset=values is None)
            if part["Exp"]["Op"] in ("=", ":="):
                self._shell.variables[name] = (value,)
        return value

    def _lookup(self, name: str, index: str | None) -> tuple[str, ...] | None:
        if name == "PWD":
            return (self._shell.cwd,)
        if name in ("@", "*"):
            name = "@"
            index = "@"
        elif name.isdecimal() and name != "0":
            index = str(int(name[:9]) - 1)
            name = "@"
        values = self._shell.variables.get(name)
        if values is None or index in ("@", "*") or values in ((UNKNOWN,), (FETCHED,)):
            return values
        if index is None or index.isdecimal():
            return values[int((index or "0")[:9]) :][:1]
        return (UNKNOWN,)

    def _braces(self, text: str) -> Iterable[str]:
        pending = [text]
        while pending:
            text = pending.pop()
            match = _BRACES.search(text)
            if match:
                choices = _choices(match[1])
                self._budget.spend((len(text) + 40) * len(choices))
                before = text[: match.start()]
                after = text[match.end() :]
                pending += (before + choice + after for choice in reversed(choices))
            else:
                yield text


def _marked(special: re.Match[str]) -> str:
    """An escaped character as it is, and any other as its mark."""
    return special[1] or _ACTIVE[special[0]]


def _literal(word: Node) -> str:
    return "".join(part.get("Value", UNKNOWN) for part in word.get("Parts", [{}]))


def _choices(inside: str) -> list[str]:
    if _COMMA in inside:
        return inside.split(_COMMA)
    match = re.fullmatch(r"(-?\d{1,9})\.\.(-?\d{1,9})(?:\.\.-?\d+)?", inside)
    if match:
        low, high = sorted(map(int, match.groups()))
        return [str(number) for number in range(low, high + 1)[:_MAX_RANGE]]
    match = re.fullmatch(r"([a-zA-Z])\.\.([a-zA-Z])", inside)
    if match:
        low, high = sorted(map(ord, match.groups()))
        return [chr(code) for code in range(low, high + 1)]
    return [f"{{{inside}}}"]


def _operate(operator: str, value: str, operand: str, *, unset: bool) -> str:
    if operator in ("-", ":-", "=", ":="):
        return operand if unset or not value else value
    if operator in ("+", ":+"):
        return operand if value else ""
    if operator in ("?", ":?") or value in (UNKNOWN, FETCHED):
        return value
    if operator[0] in ",^":
        return value.lower() if operator[0] == "," else value.upper()
    if operator == "%" and operand == "/*":
        return posixpath.dirname(value) if "/" in value else value
    if operator[0] in "#%" and len(value) + len(operand) < 256 and not RESERVED.search(operand):
        cuts = [(value[:at], value[at:]) for at in range(len(value) + 1)]
        if operator[0] == "%":
            cuts = [(end, start) for start, end in reversed(cuts)]
        left = [kept for removed, kept in cuts if fnmatchcase(removed, operand)] or [value]
        return left[0] if len(operator) == 1 else left[-1]
    return UNKNOWN
