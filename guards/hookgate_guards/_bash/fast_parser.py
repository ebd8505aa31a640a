"""Builds shfmt's tree for the plainest commands, since starting shfmt costs far more.

It takes plain words, simple quotes, redirections, `|`, `&&`, `||` and `;`, and declines all else.
"""

import re

from hookgate_guards._bash.model import Node

_WORD = r"""[\w./:=@%+,~*-]++|'[^'\r\n]*+'|"[^"$`\\\r\n]*+\""""
_ITEM = re.compile(rf"(?:(\d)?(>>|>&|>|<) *)?({_WORD})")
_COMMAND = re.compile(
    rf" *(([\w./-]++)(?: +(?:\d?(?:>>|>&|>|<) *)?(?:{_WORD}))*+) *(&&|\|\|?|;|\Z)"
)
_KEYWORDS = re.compile(
    "case|coproc|declare|do|done|elif|else|esac|export|fi|for|function|if|let|local|nameref"
    "|readonly|select|then|time|typeset|until|while"
)


def parse(text: str) -> list[Node] | None:
    if len(text) > 8192 or not text.isascii():  # Offsets count bytes.
        return None
    statements: list[Node] = []
    chain = None  # The pipelines so far that `&&` or `||` join.
    pipeline = None
    joiner = ""
    at = 0
    while True:
        match = _COMMAND.match(text, at)
        if match is None or _KEYWORDS.fullmatch(match[2]):
            return None
        operator = match[3]
        at = match.end()
        pipeline = _join(pipeline, "|", _statement(match))
        if operator != "|":
            chain = _join(chain, joiner, pipeline)
            pipeline = None
            joiner = operator
            if operator in (";", ""):
                statements.append(chain)
                chain = None
        if not operator:
            return statements


def _join(left: Node | None, operator: str, right: Node) -> Node:
    return {"Cmd": {"Type": "BinaryCmd", "Op": operator, "X": left, "Y": right}} if left else right


def _statement(match: re.Match[str]) -> Node:
    words = []
    redirections = []
    for item in _ITEM.finditer(match.string, match.start(1), match.end(1)):
        number, operator, text = item.groups()
        kind, value = ("SglQuoted", text[1:-1]) if text[0] in "'\"" else ("Lit", text)
        word = {"Parts": [{"Type": kind, "Value": value}], **_place(item, 3)}
        if operator:
            redirection = {"Op": operator, "Word": word, "N": {"Value": number or "1"}}
            redirections.append(redirection | _place(item, 0))
        else:
            words.append(word)
    return {"Cmd": {"Type": "CallExpr", "Args": words, **_place(match, 1)}, "Redirs": redirections}


def _place(match: re.Match[str], group: int) -> Node:
    return {"Pos": {"Offset": match.start(group)}, "End": {"Offset": match.end(group)}}
