"""Tells whether a branch of a script on disk would run.

A project's script holds branches for every use, such as `./do clean` and `./do deploy`. Only those
that this call takes should stop it.
"""

import enum
from fnmatch import fnmatchcase

from hookgate_guards._bash.model import RESERVED, Node
from hookgate_guards._bash.words import Words

_EXISTS = ("-d", "-e", "-f")


class Chance(enum.IntEnum):
    """Whether a branch runs. Of two conditions that must both hold, the lesser decides."""

    NEVER = enum.auto()
    MAYBE = enum.auto()
    SURELY = enum.auto()

    def opposite(self) -> "Chance":
        return {Chance.NEVER: Chance.SURELY, Chance.SURELY: Chance.NEVER}.get(self, self)


def of_test(statement: Node, words: Words) -> tuple[Chance, Chance] | None:
    """The chances of what follows if a test holds, and if it fails. None if it is no test."""
    match _test_words(statement.get("Cmd", {}), words):
        case None:
            return None
        case _ if "Negated" in statement:
            chance = Chance.MAYBE
        case [operator, _] if operator in _EXISTS:
            # A deletion that first checks for its target loses just as much.
            return Chance.SURELY, Chance.MAYBE
        case [left, "=" | "==", right]:
            chance = of_match(left, [right])
        case [left, "!=", right]:
            chance = of_match(left, [right]).opposite()
        case ["-z", value]:
            chance = of_match(value, [""])
        case ["-n", value]:
            chance = of_match(value, [""]).opposite()
        case _:
            chance = Chance.MAYBE
    return chance, chance.opposite()


def of_match(value: str, patterns: list[str]) -> Chance:
    # The reader puts 0 for a number or a name that it cannot know, as for $? and $(uname).
    if any(RESERVED.search(text) or "0" in text or len(text) > 200 for text in (value, *patterns)):
        return Chance.MAYBE
    matches = any(fnmatchcase(value, pattern) for pattern in patterns)
    return Chance.SURELY if matches else Chance.NEVER


def _test_words(command: Node, words: Words) -> list[str] | None:
    match command:
        case {"Type": "TestClause", "X": {"Op": operator, "X": left, "Y": right}}:
            return [words.text(left), operator, words.text(right)]
        case {"Type": "TestClause", "X": {"Op": operator, "X": operand}}:
            return [operator, words.text(operand)]
        case {"Type": "TestClause" | "ArithmCmd"}:
            return []
        case {"Type": "CallExpr", "Args": [first, *rest]}:
            program = words.text(first)
            if program in ("[", "test"):
                return [words.text(word) for word in (rest[:-1] if program == "[" else rest)]
            if program in ("command", "which", "type", "hash", "grep"):
                return []
    return None
