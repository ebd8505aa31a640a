"""Builds shfmt's tree for everyday Bash, since starting shfmt costs far more.

It takes words, quotes, variables, `$(...)`, redirections, here-documents, lists, pipelines, groups,
functions, `if`, `for` and `while`. It declines all else, and also any mistake, so it never has to
guess. Tests compare its trees with shfmt's. Its offsets count characters, and shfmt's count bytes.
"""

import re

from hookgate_guards._bash.model import Node

_MAX_LENGTH = 1 << 16
_MAX_DEPTH = 20

# A line may be continued after a space. A comment that ends in a backslash is left to shfmt.
_SPACE = r"(?:[ \t]++(?:\\\n)*+)*+"
_COMMENT = r"(?:#[^\n]*+(?<!\\))?+"
_WORD_END = r"(?=[ \t\n;&|)]|\Z)"
_SPACES = re.compile(_SPACE)
_LINE_END = re.compile(rf"{_SPACE}{_COMMENT}(\n)?")
_OPERATOR = re.compile(rf"{_SPACE}{_COMMENT}(&&|\|\||[|&;\n)]|\Z)")
_REDIRECTION = re.compile(rf"(\d?)(<<<|<<|<|>>|>&|>|(?<!\d)&>>?){_SPACE}", re.ASCII)
_KEYWORD = re.compile(
    r"(?:[{}!]|\[\[|\]\]|case|coproc|declare|do|done|elif|else|esac|export|fi|for|function|if|let"
    r"|local|nameref|readonly|select|then|time|typeset|until|while)(?=[ \t\n;&|()<>]|\Z)|[()]"
)
_CLOSING = frozenset((")", "}", "do", "done", "elif", "else", "fi", "then"))
_DECLARING = frozenset(("declare", "export", "local", "readonly"))
_NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
_ASSIGNMENT = re.compile(rf"({_NAME})(\+?=|\[)")
_DECLARED = re.compile(rf"(?:({_NAME})|-[A-Za-z]++){_WORD_END}")
_FUNCTION = re.compile(rf"({_NAME}) ?\(\) ?(?=\{{)")
_LOOP = re.compile(rf" ({_NAME}) in(?=[ ;\n])")
_DELIMITER = re.compile(rf"""(['"]?)({_NAME})\1{_WORD_END}""")

_EXPANSION = (
    rf"\$(?P<name>{_NAME}|[0-9@*#?$!])(?!\\\n)"
    rf"|\$\{{(?P<braced>{_NAME}|[0-9@])"
    r"(?:(?P<operator>:?[-=+?]|##?+|%%?+)(?P<operand>[A-Za-z0-9_ ./*:,+-]*+))?\}"
    r"|(?P<substitution>\$\((?!\())"
)
_DOLLAR = r"\$(?=[ \n/|)]|\Z)"  # These expand nothing.
_UNQUOTED_PART = re.compile(
    rf"""(?P<literal>(?!#)(?:[^ \t\n;&|<>()$`'"\\]++|\\[^\n]|{_DOLLAR})++)"""
    rf"""|'(?P<single>[^']*+)'|(?P<double>")|{_EXPANSION}"""
)
_QUOTED_PART = re.compile(
    rf"""(?P<literal>(?:[^"$`\\]++|\\[^\n]|{_DOLLAR}|\$(?=["']))++)|{_EXPANSION}"""
)
_HEREDOC_PART = re.compile(
    rf"""(?P<literal>(?:[^$`\\]++|\\[^\n]|{_DOLLAR}|\$(?=["']))++)|{_EXPANSION}"""
)
# Right before a redirection, digits and `{name}` would name a file descriptor.
_AFTER_WORD = re.compile(rf"(?:{_WORD_END}|(?<![0-9}}])(?=[<>])){_SPACE}")
# Most words are like this, and one match reads them with the spaces that follow.
_PLAIN_WORD = re.compile(rf"""(?!#)([^ \t\n;&|<>()$`'"\\]++){_WORD_END}{_SPACE}""")
_ENDS_COMMAND = ("", "\n", ";", "&", "|", ")", "#")


def parse(text: str) -> list[Node] | None:
    """The statements of a script, or None if it is for shfmt to read."""
    if len(text) > _MAX_LENGTH or "\r" in text or "\0" in text or text.startswith("\ufeff"):
        return None
    try:
        return _Parser(text).script()
    except _Declined:
        return None


class _Declined(Exception):
    """The text is for shfmt to read."""


class _Parser:
    """A recursive descent parser. Each method reads one construct at `_at`, and moves past it."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._depth = 0
        self._heredocs: list[Node] = []  # The redirections whose bodies begin on the next line.

    def script(self) -> list[Node]:
        statements, _ = self._statements("")
        if self._heredocs:
            raise _Declined
        return statements

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str]:
        match = pattern.match(self._text, self._at)
        if match is None:
            raise _Declined
        self._at = match.end()
        return match

    def _next_operator(self) -> re.Match[str]:
        match = _OPERATOR.match(self._text, self._at)
        if match is None:
            raise _Declined
        return match

    def _skip_lines(self) -> None:
        """Moves past spaces, comments and line ends, and the here-documents that follow those."""
        while self._take(_LINE_END)[1]:
            heredocs = self._heredocs
            self._heredocs = []
            for heredoc in heredocs:
                self._read_body(heredoc)

    def _statements(self, *endings: str) -> tuple[list[Node], str]:
        """One or more statements, and which of the endings follows. "" is the end of the text."""
        self._depth += 1
        if self._depth > _MAX_DEPTH:
            raise _Declined
        statements: list[Node] = []
        while True:
            self._skip_lines()
            keyword = _KEYWORD.match(self._text, self._at)
            if self._at == len(self._text) or (keyword and keyword[0] in _CLOSING):
                break
            statement, operator = self._list()
            if operator[1] in (";", "&"):
                self._at = operator.end()
            if operator[1] == "&":
                statement["Background"] = True
            statements.append(statement)
        ending = keyword[0] if keyword else ""
        if not statements or ending not in endings:
            raise _Declined
        self._at += len(ending)
        self._depth -= 1
        return statements, ending

    def _list(self) -> tuple[Node, re.Match[str]]:
        """Like `_pipeline`, it also gives the operator that follows, and stops before that."""
        statement, operator = self._pipeline()
        while operator[1] in ("&&", "||"):
            self._at = operator.end()
            self._skip_lines()
            right, following = self._pipeline()
            statement = _joined(statement, operator[1], right)
            operator = following
        return statement, operator

    def _pipeline(self) -> tuple[Node, re.Match[str]]:
        is_negated = self._text.startswith("! ", self._at)
        if is_negated:
            self._at += len("! ")
        statement = self._statement()
        while True:
            operator = self._next_operator()
            if operator[1] != "|":
                return statement | {"Negated": True} if is_negated else statement, operator
            self._at = operator.end()
            self._skip_lines()
            statement = _joined(statement, "|", self._statement())

    def _statement(self) -> Node:
        """One command with its redirections."""
        redirections: list[Node] = []
        keyword = _KEYWORD.match(self._text, self._at)
        if keyword:
            self._at = keyword.end()
            command = self._compound(keyword)
            self._take(_SPACES)
            while self._read_redirection(redirections):
                pass
        elif _FUNCTION.match(self._text, self._at):
            name = {"Value": self._take(_FUNCTION)[1]}
            command = {"Type": "FuncDecl", "Name": name, "Body": self._statement()}
            if self._next_operator()[1] not in ("\n", ";", ""):
                raise _Declined
        else:
            command = self._call(redirections)
        return {"Cmd": command, "Redirs": redirections}

    def _compound(self, keyword: re.Match[str]) -> Node:
        """What follows a keyword."""
        if keyword[0] in _DECLARING:
            return self._declaration(keyword)
        match keyword[0]:
            case "(" if not self._text.startswith("(", self._at):
                return {"Type": "Subshell", "Stmts": self._parenthesized()}
            case "{":
                statements, _ = self._statements("}")
                return {"Type": "Block", "Stmts": statements}
            case "if":
                return {"Type": "IfClause", **self._branches()}
            case "for":
                return self._for()
            case "while" | "until":
                condition, _ = self._statements("do")
                body, _ = self._statements("done")
                # The walker would look for a fork bomb, by offsets that this parser leaves out.
                if not any("Background" in statement for statement in body):
                    return {"Type": "WhileClause", "Cond": condition, "Do": body}
        raise _Declined

    def _parenthesized(self) -> list[Node]:
        """A here-document must begin and end on the same side of a parenthesis."""
        if self._heredocs:
            raise _Declined
        statements, _ = self._statements(")")
        if self._heredocs:
            raise _Declined
        return statements

    def _branches(self) -> Node:
        condition, _ = self._statements("then")
        body, ending = self._statements("elif", "else", "fi")
        clause: Node = {"Cond": condition, "Then": body}
        if ending == "elif":
            clause["Else"] = self._branches()
        elif ending == "else":
            otherwise, _ = self._statements("fi")
            clause["Else"] = {"Then": otherwise}
        return clause

    def _for(self) -> Node:
        name = self._take(_LOOP)[1]
        self._take(_SPACES)
        items = [self._word()]
        while not self._is_at_end_of_command():
            items.append(self._word())
        if self._text.startswith(";", self._at):
            self._at += 1
        self._skip_lines()
        if self._take(_KEYWORD)[0] != "do":
            raise _Declined
        body, _ = self._statements("done")
        loop = {"Type": "WordIter", "Name": {"Value": name}, "Items": items}
        return {"Type": "ForClause", "Loop": loop, "Do": body}

    def _is_at_end_of_command(self) -> bool:
        return self._text[self._at : self._at + 1] in _ENDS_COMMAND

    def _declaration(self, keyword: re.Match[str]) -> Node:
        arguments = []
        self._take(_SPACES)
        while not self._is_at_end_of_command():
            declared = _DECLARED.match(self._text, self._at)
            if declared is None:
                arguments.append(self._assignment())
                continue
            word = self._word()
            named = {"Name": {"Value": declared[1]}} if declared[1] else {"Value": word}
            arguments.append({"Naked": True, **named, "End": word["End"]})
        if not arguments or self._text.startswith("&>", self._at):
            raise _Declined
        place = {"Pos": {"Offset": keyword.start()}, "End": arguments[-1]["End"]}
        return {"Type": "DeclClause", "Variant": {"Value": keyword[0]}, "Args": arguments, **place}

    def _call(self, redirections: list[Node]) -> Node:
        """A simple command. It adds its redirections to the list."""
        call: Node = {"Type": "CallExpr", "Pos": {"Offset": self._at}}
        while _ASSIGNMENT.match(self._text, self._at):
            assignment = self._assignment()
            call.setdefault("Assigns", []).append(assignment)
            call["End"] = assignment["End"]
            if self._is_at_end_of_command() and not self._text.startswith("&>", self._at):
                return call
            if _KEYWORD.match(self._text, self._at):
                raise _Declined
        words = [self._word()]
        first = words[0]["Parts"][0]
        if first["Type"] == "Lit" and "=" in first["Value"]:  # shfmt may see an assignment.
            raise _Declined
        while True:
            if self._read_redirection(redirections):
                continue
            if self._is_at_end_of_command():
                call["Args"] = words
                call["End"] = words[-1]["End"]
                return call
            words.append(self._word())

    def _assignment(self) -> Node:
        name, operator = self._take(_ASSIGNMENT).groups()
        if operator == "[":
            raise _Declined
        assignment: Node = {"Name": {"Value": name}, "End": {"Offset": self._at}}
        if operator == "+=":
            assignment["Append"] = True
        if _UNQUOTED_PART.match(self._text, self._at):
            assignment["Value"] = self._word()
            assignment["End"] = assignment["Value"]["End"]
        elif operator == "=":
            self._take(_AFTER_WORD)
        else:
            raise _Declined
        return assignment

    def _read_redirection(self, redirections: list[Node]) -> bool:
        """Adds one to the list, and says whether there was one."""
        match = _REDIRECTION.match(self._text, self._at)
        if match is None:
            return False
        self._at = match.end()
        number, operator = match.groups()
        word = self._word()
        redirection = {"Op": operator, "Word": word, "Pos": {"Offset": match.start()}}
        if number:
            redirection["N"] = {"Value": number}
        if operator == "<<":
            self._heredocs.append(redirection)
        else:
            redirection["End"] = word["End"]
        redirections.append(redirection)
        return True

    def _read_body(self, heredoc: Node) -> None:
        text = self._text
        delimiter = _DELIMITER.match(text, heredoc["Word"]["Pos"]["Offset"])
        if delimiter is None:
            raise _Declined
        quote, name = delimiter.groups()
        # In a substitution, Bash also ends the body at a longer line that holds a parenthesis.
        last_line = re.compile(rf"\n{name}(?:\n|\Z|(.*\)))").search(text, self._at - 1)
        if last_line is None or last_line[1]:
            raise _Declined
        body = text[self._at : last_line.start() + 1]
        if quote:
            parts = [{"Type": "Lit", "Value": body}]
        else:
            parts = self._expanding_body(last_line.start() + 1)
        heredoc["Hdoc"] = {"Parts": parts}
        self._at = last_line.end()

    def _expanding_body(self, end: int) -> list[Node]:
        parts = self._parts(_HEREDOC_PART, end)
        if self._at != end:
            raise _Declined
        return parts

    def _word(self) -> Node:
        """It moves past the spaces after the word too."""
        start = self._at
        plain = _PLAIN_WORD.match(self._text, start)
        if plain:
            self._at = plain.end()
            literal = {"Type": "Lit", "Value": plain[1]}
            return {"Parts": [literal], "Pos": {"Offset": start}, "End": {"Offset": plain.end(1)}}
        parts = self._parts(_UNQUOTED_PART, len(self._text))
        if not parts:
            raise _Declined
        word = {"Parts": parts, "Pos": {"Offset": start}, "End": {"Offset": self._at}}
        self._take(_AFTER_WORD)
        return word

    def _parts(self, pattern: re.Pattern[str], end: int) -> list[Node]:
        """As many as the pattern matches in a row."""
        parts: list[Node] = []
        while True:
            match = pattern.match(self._text, self._at, end)
            if match is None:
                return parts
            self._at = match.end()
            match match.lastgroup:
                case "literal":
                    parts.append({"Type": "Lit", "Value": match[0]})
                case "single":
                    parts.append({"Type": "SglQuoted", "Value": match["single"]})
                case "double":
                    parts.append(self._double_quoted())
                case "substitution":
                    parts.append({"Type": "CmdSubst", "Stmts": self._parenthesized()})
                case _:
                    parts.append(_parameter(match))

    def _double_quoted(self) -> Node:
        parts = self._parts(_QUOTED_PART, len(self._text))
        if not self._text.startswith('"', self._at):
            raise _Declined
        self._at += 1
        return {"Type": "DblQuoted", "Parts": parts}


def _joined(left: Node, operator: str, right: Node) -> Node:
    return {"Cmd": {"Type": "BinaryCmd", "Op": operator, "X": left, "Y": right}}


def _parameter(match: re.Match[str]) -> Node:
    parameter: Node = {"Type": "ParamExp", "Param": {"Value": match["name"] or match["braced"]}}
    if match["operator"]:
        operand = {"Parts": [{"Type": "Lit", "Value": match["operand"]}]}
        parameter["Exp"] = {"Op": match["operator"], "Word": operand}
    return parameter
