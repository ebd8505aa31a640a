"""Follows a script's control flow, and keeps its variables, functions and working directory."""

import itertools
import re

from hookgate_guards._bash import builtins, conditions, windows
from hookgate_guards._bash.conditions import Chance
from hookgate_guards._bash.interface import Collector
from hookgate_guards._bash.model import (
    FETCHED,
    LOCALS,
    UNKNOWN,
    Access,
    Call,
    Concern,
    Kind,
    Node,
    Shell,
    Word,
    resolve,
)
from hookgate_guards._bash.words import Words

_SOCKET = ("/dev/tcp/", "/dev/udp/")
_VARIABLE = re.compile(r'"?\$\{?(\w+)\}?"?(?:\s|$)')
_QUOTING = re.compile(r"""['"\\]""")
_NAMEREF = re.compile(r"(declare|local|typeset) +-\w*n")
_HOLDS_A_COMMAND = re.compile(
    r"(GIT_|GIT_SEQUENCE_|MAN)?(EDITOR|PAGER)|VISUAL|(GIT_SSH|PROMPT)_COMMAND|GIT_EXTERNAL_DIFF"
)
_ENDLESS = re.compile(r"true|:|\[+ *1 *\]+|\(\( *1 *\)\)")


class Walker:
    """Walks the tree of `source`. Each method returns what the statement would print."""

    def __init__(self, reader: Collector, source: bytes | str) -> None:
        self._reader = reader
        self._source = source

    def run(self, statements: list[Node], shell: Shell, stdin: str | None) -> str:
        """Runs statements that follow each other whether or not the one before fails."""
        printed = []
        for statement in statements:
            before = shell.cwd
            printed.append(self.statement(statement, shell, stdin))
            is_unchecked = statement.get("Cmd", {}).get("Op") != "||"
            if shell.cwd != before and is_unchecked and self._reader.has_failed_to_enter(shell):
                shell.cwd = before
        return "".join(printed)

    def _in_turn(self, statements: list[Node], shell: Shell, stdin: str | None) -> str:
        """Runs statements whose success is checked, as in a condition."""
        return "".join(self.statement(statement, shell, stdin) for statement in statements)

    def statement(self, node: Node, shell: Shell, stdin: str | None) -> str:
        reader = self._reader
        reader.budget.spend(100 + len(shell.variables))
        outputs = []
        given = stdin
        for redirect in node.get("Redirs", ()):
            words = self._words(shell, given)
            operator = redirect["Op"]
            is_stdout = redirect.get("N", {}).get("Value", "1") == "1"
            if operator in ("<<", "<<-"):
                stdin = self._heredoc(redirect, words)
            elif operator == "<<<":
                stdin = words.text(redirect["Word"]) + "\n"
            else:
                for target in words.fields_of(redirect["Word"]):
                    if operator.endswith("&") and re.fullmatch(r"\d*-?", target):
                        continue
                    path = resolve(target, shell.cwd)
                    source = reader.source_of([Word(self._text(redirect), (target,))])
                    if path.startswith(_SOCKET):
                        reader.reading.sockets.append(path)
                        stdin = FETCHED
                    elif operator == "<":
                        reader.touch(Access.to(target, shell.cwd, "read", "<"), source)
                        stdin = reader.files.get(path, UNKNOWN)
                    else:
                        if operator == "<>":
                            reader.touch(Access.to(target, shell.cwd, "read", operator), source)
                        kind: Kind = "append" if ">>" in operator else "write"
                        access = Access.to(target, shell.cwd, kind, operator)
                        reader.touch(access, source)
                        if is_stdout:
                            outputs.append(access)
        if "Cmd" not in node:
            return stdin or ""  # As in $(<file).
        if "Background" in node:
            reader.forks += 1
            printed = self._command(node["Cmd"], shell.copy(), stdin)
            reader.forks -= 1
        else:
            printed = self._command(node["Cmd"], shell, stdin)
        reader.budget.spend(len(printed))
        for access in outputs:
            reader.save(access.path, printed, append=access.kind == "append")
        return "" if outputs else printed

    def _command(self, node: Node, shell: Shell, stdin: str | None) -> str:
        match node["Type"]:
            case "CallExpr":
                return self._call(node, shell, stdin)
            case "BinaryCmd" if node["Op"] in ("|", "|&"):
                return self._pipeline(_chain(node), shell, stdin)
            case "BinaryCmd" if node["Op"] == "&&":
                return self._and(_chain(node), shell, stdin)
            case "BinaryCmd":
                return self._or(_chain(node), shell, stdin)
            case "Block":
                return self.run(node.get("Stmts", []), shell, stdin)
            case "Subshell":
                return self.run(node.get("Stmts", []), shell.copy(), stdin)
            case "TimeClause" | "CoprocClause":
                return self.run([node["Stmt"]] if "Stmt" in node else [], shell, stdin)
            case "IfClause":
                return self._if(node, shell, stdin)
            case "CaseClause":
                return self._case(node, shell, stdin)
            case "ForClause":
                return self._for(node, shell, stdin)
            case "WhileClause":
                return self._while(node, shell, stdin)
            case "FuncDecl":
                names = [node["Name"]] if "Name" in node else node.get("Names", [])
                for name in names:
                    self._reader.define(name["Value"], self, node["Body"])
                if not names:  # zsh runs a function with no name at once.
                    return self.statement(node["Body"], shell, stdin)
            case "DeclClause":
                for assignment in node.get("Args", ()):
                    if "Name" in assignment and node["Variant"]["Value"] != "export":
                        names = shell.variables.get(LOCALS, ())
                        shell.variables[LOCALS] = (*names, assignment["Name"]["Value"])
                    _assign(assignment, shell, self._words(shell, stdin))
                    if "Name" in assignment and _NAMEREF.match(self._text(node)):
                        name = assignment["Name"]["Value"]
                        shell.variables[name] = shell.variables.get(shell.get(name), (UNKNOWN,))
                    self._run_later(assignment, shell)
                    if "Name" in assignment and node["Variant"]["Value"] == "export":
                        name = assignment["Name"]["Value"]
                        self._reader.reading.exported.append((name, shell.get(name)))
            case _:  # Tests and arithmetic.
                self._reader.has_tested = True
                self._words(shell, stdin).search(node)
        return ""

    def _call(self, node: Node, shell: Shell, stdin: str | None) -> str:
        args = node.get("Args", [])
        expand = self._words(shell, stdin).fields_of
        words = []
        values: list[str] = []
        for arg in args:
            word = Word(self._text(arg), expand(arg))
            words.append(word)
            values += word.values
        argv = tuple(values)
        own = shell.copy() if argv and "Assigns" in node else shell
        for assignment in node.get("Assigns", ()):
            _assign(assignment, own, self._words(own, stdin))
            self._run_later(assignment, own)
        if not argv:
            return ""

        # Bash would drop the backslashes of a Windows path, so those are read as written.
        written = self._text(node)
        variable = _VARIABLE.match(written) if argv[0] == UNKNOWN else None
        if variable and variable[1] not in shell.variables:
            argv = (builtins.conventional_program(variable[1]), *argv[1:])
        if argv[0] == "git":
            argv = builtins.with_git_variables(argv, own)
        call = Call(argv, shell.cwd, stdin, f"${variable[1]}" if variable else "")
        with self._reader.quoting(words):
            if windows.recognizes(call, written):
                return self._reader.windows(written, shell, stdin)
            printed = self._reader.call(call, own)
        shell.cwd = own.cwd
        if own is not shell and call.program in ("read", "eval", "source", "."):
            shell.variables = own.variables | {"IFS": shell.variables["IFS"]}
        return printed

    def _run_later(self, assignment: Node, shell: Shell) -> None:
        name = assignment.get("Name", {}).get("Value", "")
        if _HOLDS_A_COMMAND.fullmatch(name) and not shell.get(name).startswith(UNKNOWN):
            self._reader.script(shell.get(name), shell.copy(), None)

    def _maybe(self, statements: list[Node], shell: Shell, stdin: str | None) -> str:
        branch = shell.copy()
        printed = self.run(statements, branch, stdin)
        shell.merge(branch)
        return printed

    def _and(self, statements: list[Node], shell: Shell, stdin: str | None) -> str:
        printed = self.statement(statements[0], shell, stdin)
        branch = shell.copy()
        chance = Chance.SURELY
        for before, statement in itertools.pairwise(statements):
            # Any command but a test is expected to succeed.
            holds, _ = self._chances([before], branch, (Chance.SURELY, Chance.MAYBE))
            chance = min(chance, holds)
            printed += self._branch(chance, [statement], branch, stdin, checked=True)
        shell.merge(branch)
        return printed

    def _or(self, statements: list[Node], shell: Shell, stdin: str | None) -> str:
        first, *rest = statements
        before = shell.copy()
        _, fails = self._chances([first], shell)
        printed = self.statement(first, shell, stdin)
        before.merge(shell)  # The rest runs only if the first part failed.
        unchanged = before.copy()
        printed += self._branch(fails, rest, before, stdin, checked=True)
        if before != unchanged:
            shell.merge(before)
        return printed

    def _if(self, node: Node, shell: Shell, stdin: str | None) -> str:
        if "Cond" not in node:
            return self.run(node.get("Then", []), shell, stdin)
        holds, fails = self._chances(node["Cond"], shell)
        printed = self._in_turn(node["Cond"], shell, stdin)
        otherwise = shell.copy()
        printed += self._branch(holds, node.get("Then", []), shell, stdin)
        rest = [{"Cmd": node["Else"] | {"Type": "IfClause"}}] if "Else" in node else []
        printed += self._branch(fails, rest, otherwise, stdin)
        if holds is Chance.NEVER:
            shell.cwd = otherwise.cwd
            shell.variables = otherwise.variables
        elif fails is not Chance.NEVER:
            shell.merge(otherwise)
        return printed

    def _case(self, node: Node, shell: Shell, stdin: str | None) -> str:
        words = self._words(shell, stdin)
        value = words.text(node["Word"])
        printed = ""
        is_reached = Chance.SURELY
        for item in node.get("Items", ()):
            patterns = [words.text(pattern) for pattern in item.get("Patterns", ())]
            matches = (
                conditions.of_match(value, patterns) if self._reader.context.file else Chance.MAYBE
            )
            branch = shell.copy()
            printed += self._branch(min(is_reached, matches), item.get("Stmts", []), branch, stdin)
            shell.merge(branch)
            if item.get("Op", ";;") == ";;":
                is_reached = min(is_reached, matches.opposite())
        return printed

    def _chances(
        self,
        condition: list[Node],
        shell: Shell,
        otherwise: tuple[Chance, Chance] = (Chance.MAYBE, Chance.MAYBE),
    ) -> tuple[Chance, Chance]:
        """That a condition holds, and that it fails. In the command itself, every branch counts."""
        if not self._reader.context.file or len(condition) != 1:
            return otherwise
        words = Words(shell.copy(), lambda _: UNKNOWN, self._reader.budget)
        return conditions.of_test(condition[0], words) or otherwise

    def _branch(
        self,
        chance: Chance,
        statements: list[Node],
        shell: Shell,
        stdin: str | None,
        *,
        checked: bool = False,
    ) -> str:
        if chance is Chance.NEVER:
            return ""
        with self._reader.doubting(chance is Chance.MAYBE):
            return (self._in_turn if checked else self.run)(statements, shell, stdin)

    def _for(self, node: Node, shell: Shell, stdin: str | None) -> str:
        loop = node["Loop"]
        words = self._words(shell, stdin)
        body = node.get("Do", [])
        if loop["Type"] != "WordIter":
            words.search(loop)
            return self._maybe(body, shell, stdin) + self._maybe(body, shell, stdin)
        items = words.fields(loop["Items"]) if "Items" in loop else shell.variables["@"]
        printed = []
        for item in items or [UNKNOWN]:
            shell.variables[loop["Name"]["Value"]] = (item,)
            printed.append(self.run(body, shell, stdin))
        return "".join(printed)

    def _while(self, node: Node, shell: Shell, stdin: str | None) -> str:
        condition = node.get("Cond", [])
        body = node.get("Do", [])
        if (
            any("Background" in statement for statement in body)
            and any(_ENDLESS.fullmatch(self._text(s.get("Cmd", s))) for s in condition)
            and not re.search(r"\b(sleep|wait|break|read|exit)\b", self._text(node))
        ):
            self._reader.note(Concern("fork-bomb", "A loop with no end and no pause"))
        # Twice at least, since the second round sees what the first one changed.
        lines: list[str | None] = [*(stdin or "").splitlines(), stdin]
        rounds = lines if len(lines) > 1 else [stdin, stdin]
        return "".join(self._maybe(condition + body, shell, line) for line in rounds)

    def _heredoc(self, redirect: Node, words: Words) -> str:
        body = redirect.get("Hdoc", {})
        if _QUOTING.search(self._text(redirect["Word"])):
            return "".join(part.get("Value", "") for part in body.get("Parts", ()))
        return words.text(body, heredoc=True)

    def _words(self, shell: Shell, stdin: str | None) -> Words:
        def substitute(node: Node) -> str:
            is_sink = node.get("Op") == ">("
            source = (FETCHED if self._reader.has_fetched else UNKNOWN) if is_sink else stdin
            printed = self.run(node.get("Stmts", []), shell.copy(), source)
            if node["Type"] == "CmdSubst":
                return printed.rstrip("\n")
            path = f"/dev/fd/{len(self._reader.files) + 63}"
            self._reader.save(path, printed)
            return path

        return Words(shell, substitute, self._reader.budget)

    def _text(self, node: Node) -> str:
        written = self._source[node["Pos"]["Offset"] : node["End"]["Offset"]]
        self._reader.budget.spend(len(written) // 16)
        return written if isinstance(written, str) else written.decode(errors="replace")

    def _pipeline(self, statements: list[Node], shell: Shell, stdin: str | None) -> str:
        """Each of its statements has a shell of its own."""
        self._reader.forks += 1
        for statement in statements:
            stdin = self.statement(statement, shell.copy(), stdin)
        self._reader.forks -= 1
        return stdin or ""


def _chain(node: Node) -> list[Node]:
    """The statements that one operator joins, in order."""
    operator = node["Op"]
    rest = [node["Y"]]
    while node["X"].get("Cmd", {}).get("Op") == operator and not node["X"].get("Redirs"):
        node = node["X"]["Cmd"]
        rest.append(node["Y"])
    return [node["X"], *reversed(rest)]


def _assign(node: Node, shell: Shell, words: Words) -> None:
    words.search(node.get("Index"))
    if "Array" in node:
        elements = node["Array"].get("Elems", ())
        values = tuple(words.fields(element.get("Value", {}) for element in elements))
    else:
        values = (words.text(node.get("Value")),)
    if "Name" not in node:  # As in: export "A=b"
        name, equals, value = values[0].partition("=")
        if equals:
            shell.variables[name] = (value,)
    elif "Naked" not in node:
        name = node["Name"]["Value"]
        if "Index" in node or ("Append" in node and "Array" in node):
            values = shell.variables.get(name, ()) + values
        elif "Append" in node:
            values = (shell.get(name) + values[0],)
        shell.variables[name] = values
