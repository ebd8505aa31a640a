"""Builds shfmt's tree for the plainest commands, since starting shfmt costs far more.

It takes plain words, redirections, `|`, `&&`, `||`, `;` and several lines, with quotes and
here-documents that expand nothing. It declines all else.
"""

import re

from hookgate_guards._bash.model import Node

_MAX_LENGTH = 16_384
_SPACE = r"(?: (?:\\\n)*+)"  # A line may be continued after a space.
_WORD = r"""[\w./:=@%+,~*-]++|'[^'\r]*+'|"(?:[^"$`\\\r]|\\[^\r\n])*+\""""
_ITEM = re.compile(rf"(?:(\d)?(>>|>&|>|<<|<) *)?({_WORD})")
_COMMAND = re.compile(
    rf"{_SPACE}*+(([\w./-]++)(?:{_SPACE}++(?:\d?(?:>>|>&|>|<<|<) *)?(?:{_WORD}))*+)"
    rf"{_SPACE}*+(&&|\|\|?|;|\n|\Z)"
)
_DELIMITER = re.compile(r"""(['"]?)([A-Za-z_]\w*)\1""")
_EXPANDS = re.compile(r"[$`\\]")
_BLANK = re.compile(r"[ \n]*")
_KEYWORDS = re.compile(
    "case|coproc|declare|do|done|elif|else|esac|export|fi|for|function|if|let|local|nameref"
    "|readonly|select|then|time|typeset|until|while"
)


def parse(text: str) -> list[Node] | None:
    if len(text) > _MAX_LENGTH or not text.isascii():  # Offsets count bytes.
        return None
    try:
        return _statements(text)
    except _Declined:
        return None


class _Declined(Exception):
    """The text is for shfmt to read."""


def _statements(text: str) -> list[Node]:
    statements: list[Node] = []
    chain = None  # The pipelines so far that `&&` or `||` join.
    pipeline = None
    joiner = ""
    heredocs: list[Node] = []  # The redirections whose bodies begin on the next line.
    at = 0
    while True:
        match = _COMMAND.match(text, at)
        if match is None or _KEYWORDS.fullmatch(match[2]):
            raise _Declined
        operator = match[3]
        at = match.end()
        statement = _statement(match)
        heredocs += [item for item in statement["Redirs"] if item["Op"] == "<<"]
        pipeline = _join(pipeline, "|", statement)
        if operator != "|":
            chain = _join(chain, joiner, pipeline)
            pipeline = None
            joiner = operator
            if operator in (";", "\n", ""):
                statements.append(chain)
                chain = None
        if operator in ("\n", ""):
            while heredocs:
                at = _read_body(heredocs.pop(0), text, at)
            at = _after_blank_lines(text, at)
            if at == len(text):
                return statements


def _after_blank_lines(text: str, at: int) -> int:
    blank = _BLANK.match(text, at)
    return blank.end() if blank else at


def _read_body(heredoc: Node, text: str, start: int) -> int:
    """Gives a here-document its body, if that expands nothing. Returns where it ends."""
    word = heredoc["Word"]
    delimiter = _DELIMITER.fullmatch(text, word["Pos"]["Offset"], word["End"]["Offset"])
    if delimiter is None:
        raise _Declined
    quote, name = delimiter.groups()
    end = f"{text}\n".find(f"\n{name}\n", start - 1)
    if end < start - 1:
        raise _Declined
    body = text[start : end + 1]
    if "\r" in body or (not quote and _EXPANDS.search(body)):
        raise _Declined
    heredoc["Hdoc"] = {"Parts": [{"Type": "Lit", "Value": body}]}
    return min(end + len(f"\n{name}\n"), len(text))


def _join(left: Node | None, operator: str, right: Node) -> Node:
    return {"Cmd": {"Type": "BinaryCmd", "Op": operator, "X": left, "Y": right}} if left else right


def _statement(match: re.Match[str]) -> Node:
    words = []
    redirections = []
    for item in _ITEM.finditer(match.string, match.start(1), match.end(1)):
        number, operator, text = item.groups()
        word = {"Parts": [_part(text)], **_place(item, 3)}
        if operator:
            redirection = {"Op": operator, "Word": word, "N": {"Value": number or "1"}}
            redirections.append(redirection | _place(item, 0))
        else:
            words.append(word)
    call = {"Type": "CallExpr", "Args": words, "Pos": words[0]["Pos"], "End": words[-1]["End"]}
    return {"Cmd": call, "Redirs": redirections}


def _part(text: str) -> Node:
    if text[0] == "'":
        return {"Type": "SglQuoted", "Value": text[1:-1]}
    if text[0] == '"':
        return {"Type": "DblQuoted", "Parts": [{"Type": "Lit", "Value": text[1:-1]}]}
    return {"Type": "Lit", "Value": text}


def _place(match: re.Match[str], group: int) -> Node:
    return {"Pos": {"Offset": match.start(group)}, "End": {"Offset": match.end(group)}}
