"""A program's arguments, where mistaking one option for another would hide a host."""

from collections.abc import Iterable, Iterator, Sequence

from hookgate_guards._bash.options import Options
from hookgate_guards._net.model import Destination, Finding


class Arguments(Options):
    """Options that are matched by their whole names.

    `valued` lists those that take a value, and `shortened` those of them that the program also
    knows by their start. `flags` lists such starts that are options of their own, as curl's --head
    is beside --header. A flag that is missing there would hide the argument after it.
    """

    def __init__(
        self,
        args: Sequence[str],
        valued: str = "",
        *,
        shortened: str = "",
        flags: str = "",
        wrapper: bool = False,
    ) -> None:
        if shortened:
            names = shortened.split()
            whole = {*valued.split(), *flags.split()}
            args = [_spelt_out(arg, names, whole) for arg in args]
        super().__init__(args, valued, wrapper=wrapper)

    def values(self, names: str) -> list[str]:
        wanted = names.split()
        return [value for name, value in self.given if name in wanted]


def _spelt_out(arg: str, valued: list[str], whole: set[str]) -> str:
    start, equals, value = arg.partition("=")
    if not start.startswith("--") or start == "--" or start in whole:
        return arg
    matches = {name for name in valued if name.startswith(start)}
    return matches.pop() + equals + value if len(matches) == 1 else arg


def sending(findings: Iterable[Finding], sends: bool = True) -> Iterator[Finding]:
    """The same findings, marked as places that the call carries data to."""
    for found in findings:
        yield found._replace(sends=True) if sends and isinstance(found, Destination) else found
