"""Splits a program's arguments into options and operands, in any spelling and order."""

import functools
from collections.abc import Sequence

# The variables that send git elsewhere, each with the option that does the same.
GIT_VARIABLES = {"GIT_DIR": "--git-dir", "GIT_WORK_TREE": "--work-tree"}


@functools.lru_cache(maxsize=1024)
def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


class Options:
    """A program's arguments, split into the `given` options and the `operands`.

    `valued` lists the options that take a value. With `wrapper`, the first operand ends the
    options, since the words after it belong to the command that the program starts.
    """

    def __init__(self, args: Sequence[str], valued: str = "", *, wrapper: bool = False) -> None:
        self.given: list[tuple[str, str]] = []
        self.operands: list[str] = []
        takes_value = _names(valued)
        rest = iter(args)
        for arg in rest:
            if arg == "--":
                self.operands += rest
            elif arg[:1] != "-" or arg == "-":
                self.operands.append(arg)
                if wrapper:
                    self.operands += rest
            elif arg.startswith("--") or arg in takes_value:
                name, _, value = arg.partition("=")
                self.given.append((name, next(rest, "") if arg in takes_value else value))
            else:
                for at, letter in enumerate(arg[1:64], 2):
                    if f"-{letter}" in takes_value:
                        self.given.append((f"-{letter}", arg[at:] or next(rest, "")))
                        break
                    self.given.append((f"-{letter}", ""))

    def values(self, names: str) -> list[str]:
        """The values of these options. A long option may have been shortened."""
        if not self.given:
            return []
        wanted = _names(names)
        return [
            value
            for given, value in self.given
            if given in wanted
            or (given.startswith("--") and any(name.startswith(given) for name in wanted))
        ]

    def has(self, names: str) -> bool:
        return bool(self.values(names))

    def turns_off(self, names: str) -> bool:
        """As --no-dry-run and --dry-run=false do."""
        negated = names.replace("--", "--no-")
        return bool({"false", "none"} & {*self.values(names)}) or self.has(" ".join(_long(negated)))

    def is_on(self, names: str) -> bool:
        """For an option that makes a command harmless, and so must not have been taken back."""
        return self.has(names) and not self.turns_off(names)

    def value(self, names: str, default: str = "") -> str:
        return [default, *self.values(names)][-1]


def without_dashes(args: Sequence[str]) -> Sequence[str]:
    """The arguments of a builtin that has no options, less a first `--`."""
    return args[1:] if args and args[0] == "--" else args


def _long(names: str) -> list[str]:
    return [name for name in names.split() if name.startswith("--")]


def _with_shortened(names: str) -> str:
    shortened = [name[:end] for name in _long(names) for end in range(3, len(name))]
    return " ".join([names, *shortened])


_GIT_SUBCOMMAND_VALUED = _with_shortened(
    "-b -B -e -o -s --conflict --exclude --exec --orphan --push-option --receive-pack --repo"
    " --source"
)


def git_options(args: Sequence[str]) -> Options:
    """Its own options. The operands are the subcommand and that one's arguments."""
    valued = "-C -c --git-dir --work-tree --namespace --attr-source --config-env --super-prefix"
    return Options(args, f"{valued} --shallow-file", wrapper=True)


def git_subcommand_options(args: Sequence[str]) -> Options:
    """Of the subcommands that can destroy something. Each long option may be shortened."""
    return Options(args, _GIT_SUBCOMMAND_VALUED)


def git_keeps_files(subcommand: str, options: Options) -> bool:
    """Whether `restore` or `rm` leaves the working tree as it is."""
    if subcommand == "restore":
        return options.is_on("-S --staged") and not options.has("-W --worktree")
    return subcommand == "rm" and (options.is_on("--cached") or options.is_on("-n --dry-run"))


def tar_options(args: Sequence[str]) -> Options:
    """Its first cluster needs no dash."""
    dashed = [f"-{arg.removeprefix('-')}" for arg in args[:1]]
    valued = "-f --file -C --directory --exclude -I --use-compress-program --to-command"
    return Options([*dashed, *args[1:]], valued)
