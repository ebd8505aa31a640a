"""Follows the simple commands of a script that cannot be followed as a whole."""

from hookgate_guards._bash import rough
from hookgate_guards._bash.interface import Collector
from hookgate_guards._bash.model import UNKNOWN, Budget, Concern, Node, Shell, Unreadable
from hookgate_guards._bash.walker import Walker

_STEPS_FOR_ONE = 50_000


def skim(reader: Collector, text: str, shell: Shell, stdin: str | None) -> str:
    """Each statement has a budget of its own, so that none can starve the next."""
    walker = Walker(reader, text)
    whole = reader.budget

    def run(statements: list[Node], shell: Shell) -> None:
        for statement in statements:
            if statement["Cmd"]["Type"] == "Subshell":
                whole.spend(len(shell.variables))
                run(statement["Cmd"]["Stmts"], shell.copy())
                continue
            steps = min(whole.left, _STEPS_FOR_ONE + 4 * len(text))
            reader.budget = own = Budget(steps)
            try:
                walker.statement(statement, shell, stdin)
            except (Unreadable, RecursionError):
                reader.note(Concern("unreadable", "it is too complex"))
            finally:
                reader.budget = whole
            whole.spend(steps - own.left)

    run(rough.parse(text, whole), shell)
    return UNKNOWN
