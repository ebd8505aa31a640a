"""Picks the simple commands out of text that cannot be parsed or followed as a whole.

One broken or enormous part must not hide the rest. This reads any text in one pass, and builds the
same nodes as shfmt. It knows words, quotes, variables, pipes, redirections, heredocs and
parentheses. It ignores control flow, so each command counts as run once.
"""

import re

from hookgate_guards._bash.model import UNKNOWN, Budget, Node

_SINGLE = r"'[^']*+'"
_DOUBLE = r'"(?:\\.|[^"\\])*+"'
_TOKEN = re.compile(
    r"(?s)(?P<blank>[^\S\n]++|\\\n|#[^\n]*+)"
    r"|(?P<redirect>(?P<number>\d)?(?P<operator><<<|<<-?|&?>>|&>|>[&|]?|<&?)(?!\())"
    r"|(?P<open>[$<>]?\()|(?P<close>\))|(?P<pipe>\|(?!\|)&?)|(?P<end>\|\||[;&`\n])"
    rf"|(?P<word>(?:{_SINGLE}|{_DOUBLE}|\\.|\$(?!\()|[^\s;&|<>()`$\\'\"])++)"
)
_VARIABLE = r"\$(?P<name>\w++)|\$\{(?P<braced>\w++)\}|(?P<opaque>\$\{[^}]*+\}?|\$\([^)]*+\)?)"
_QUOTED_PART = re.compile(rf"(?s){_VARIABLE}|(?:\\.|[^$\\])++|.")
_PART = re.compile(
    rf"(?s)(?P<single>{_SINGLE})|(?P<double>{_DOUBLE})|{_VARIABLE}|(?:\\.|[^$'\"\\])++|."
)
_KEYWORD = re.compile(r"[!{}]|if|then|elif|else|fi|while|until|do|done|esac|export|local")
_ASSIGNMENT = re.compile(r"(\w+)=")
_MAX_DEPTH = 20


def parse(text: str, budget: Budget) -> list[Node]:
    """The statements of the text. Their offsets count characters, where shfmt's count bytes."""
    return _Parser(text, budget).statements()


def _word(text: str, pattern: re.Pattern[str] = _PART) -> Node:
    parts: list[Node] = []
    for match in pattern.finditer(text):
        match match.lastgroup:
            case "single":
                parts.append({"Type": "SglQuoted", "Value": match[0][1:-1]})
            case "double":
                parts.append({"Type": "DblQuoted", **_word(match[0][1:-1], _QUOTED_PART)})
            case "name" | "braced":
                name = match["name"] or match["braced"]
                parts.append({"Type": "ParamExp", "Param": {"Value": name}})
            case "opaque":
                parts.append({"Type": "Lit", "Value": UNKNOWN})
            case _:
                parts.append({"Type": "Lit", "Value": match[0]})
    return {"Parts": parts}


def _new_statement() -> Node:
    return {"Cmd": {"Type": "CallExpr", "Args": [], "Assigns": []}, "Redirs": []}


class _Parser:
    """Collects tokens into statements. A quote that never closes is skipped."""

    def __init__(self, text: str, budget: Budget) -> None:
        self._text = text
        self._budget = budget
        self._at = 0
        self._levels: list[list[Node]] = [[]]  # The statements inside each open parenthesis.
        self._statement = _new_statement()
        self._piped: Node | None = None  # The pipeline that feeds the statement.
        self._redirect: Node | None = None  # One that still waits for its word.
        self._heredocs: list[tuple[str, Node]] = []  # Those whose text starts on the next line.

    def statements(self) -> list[Node]:
        while True:
            token = _TOKEN.search(self._text, self._at)
            if token is None:
                break
            self._budget.spend(10)
            self._at = token.end()
            self._take(token)
        self._end_statement()
        return self._levels[0]

    def _take(self, token: re.Match[str]) -> None:
        match token.lastgroup:
            case "word":
                self._take_word(token)
            case "redirect":
                self._redirect = {"Op": token["operator"], "N": {"Value": token["number"] or "1"}}
                self._redirect["Pos"] = {"Offset": token.start()}
            case "pipe":
                self._end_statement(is_piped=True)
            case "open":
                self._end_statement()
                if len(self._levels) < _MAX_DEPTH:
                    inner: list[Node] = []
                    self._levels[-1].append({"Cmd": {"Type": "Subshell", "Stmts": inner}})
                    self._levels.append(inner)
            case "close":
                self._end_statement()
                if len(self._levels) > 1:
                    self._levels.pop()
            case "end":
                self._end_statement()
                if token[0] == "\n":
                    self._read_heredocs()

    def _take_word(self, token: re.Match[str]) -> None:
        text = token[0]
        command = self._statement["Cmd"]
        place = {"Pos": {"Offset": token.start()}, "End": {"Offset": token.end()}}
        word = _word(text) | place
        assignment = None if command["Args"] else _ASSIGNMENT.match(text)
        if self._redirect:
            self._redirect |= {"Word": word, "End": place["End"]}
            self._statement["Redirs"].append(self._redirect)
            if self._redirect["Op"] in ("<<", "<<-"):
                self._heredocs.append((text.strip("'\"\\"), self._redirect))
            self._redirect = None
        elif assignment:
            value = _word(text[assignment.end() :] or UNKNOWN)
            command["Assigns"].append({"Name": {"Value": assignment[1]}, "Value": value})
        elif command["Args"] or not _KEYWORD.fullmatch(text):
            command["Args"].append(word)
            command.setdefault("Pos", place["Pos"])
            command["End"] = place["End"]

    def _end_statement(self, *, is_piped: bool = False) -> None:
        statement = self._statement
        if not (statement["Cmd"]["Args"] or statement["Cmd"]["Assigns"] or statement["Redirs"]):
            return
        if self._piped:
            statement = {"Cmd": {"Type": "BinaryCmd", "Op": "|", "X": self._piped, "Y": statement}}
            self._levels[-1][-1:] = [statement]
        else:
            self._levels[-1].append(statement)
        self._piped = statement if is_piped else None
        self._statement = _new_statement()
        self._redirect = None

    def _read_heredocs(self) -> None:
        for delimiter, redirect in self._heredocs:
            last_line = re.compile(rf"(?m)^\t*+{re.escape(delimiter[:200])}$|\Z")
            end = next(last_line.finditer(self._text, self._at))
            body = self._text[self._at : end.start()]
            redirect["Hdoc"] = {"Parts": [{"Type": "Lit", "Value": body}]}
            self._at = end.end()
        self._heredocs.clear()
