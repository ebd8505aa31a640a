"""Which files a git command would overwrite or delete, as far as its words say."""

import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hookgate_guards._base.files import is_glob, real_path
from hookgate_guards._bash.model import RESERVED, SOME, Call
from hookgate_guards._bash.options import (
    Options,
    git_keeps_files,
    git_options,
    git_subcommand_options,
)

WHOLE_TREE = ":/"
# With these, the words do not say which tree or which files are meant.
_OTHER_TREE = "--git-dir --work-tree --config-env --icase-pathspecs --literal-pathspecs"
_OTHER_FILES = "--pathspec-from-file -i --interactive"
_REPLACES_A_BRANCH = {"-B", "-C", "--force-create", "--orphan"}
_CHANGES_NAMES = ("stash", "branch", "commit", "merge", "rebase", "reset", "tag", "push")
_OTHER_SETTINGS = re.compile(r"(?i)core\.(worktree|excludesfile)|submodule\.|include")


@dataclass(frozen=True)
class GitCall:
    """A call of git, taken apart. `directory` is where git starts, after any `-C`."""

    directory: str
    subcommand: str
    args: Sequence[str]
    options: Options
    is_plain: bool  # Whether the other fields say all that decides which files it touches.

    @classmethod
    def of(cls, call: Call) -> "GitCall":
        # A selection, as in `git restore $(git diff --name-only)`, may be any file there.
        words = [word.partition(SOME)[0] + "*" if SOME in word else word for word in call.args]
        own = git_options(words)
        subcommand, *args = own.operands or [""]
        options = git_subcommand_options(args)
        directory = posixpath.join(call.cwd, *own.values("-C"))
        is_plain = not (
            own.has(_OTHER_TREE)
            or any(map(_OTHER_SETTINGS.match, own.values("-c")))
            or options.has(_OTHER_FILES)
            or RESERVED.search("".join([directory, *words]))
        )
        return cls(directory, subcommand, args, options, is_plain)

    @property
    def stash_action(self) -> str | None:
        """Such as "push" or "drop". None for another subcommand."""
        if self.subcommand != "stash":
            return None
        has_action = self.args and not self.args[0].startswith("-")
        return self.args[0] if has_action else "push"


@dataclass(frozen=True)
class Restore:
    """Tracked files get the contents that they have in `source`, or else in the index.

    If `source_may_be_path`, only the repository can tell whether it names a commit.
    """

    pathspecs: Sequence[str]
    source: str | None = None
    keeps_index: bool = False
    source_may_be_path: bool = False
    moves_branch: bool = False
    enters_submodules: bool = False


@dataclass(frozen=True)
class Clean:
    """Files that git does not track are deleted."""

    pathspecs: Sequence[str]
    states: Sequence[str]
    enters_directories: bool
    removes_repositories: bool
    excluded: Sequence[str]


@dataclass(frozen=True)
class Drop:
    """The commits that `git rev-list` selects with these `revisions` lose their last name."""

    revisions: Sequence[str]


@dataclass(frozen=True)
class RemoveTree:
    """A linked working tree is deleted, with whatever is in it."""

    path: str


Discard = Restore | Clean | Drop | RemoveTree


def discard(git: GitCall, earlier: Sequence[GitCall]) -> Discard | None:
    """None if the call discards nothing, or if looking at the repository cannot judge it.

    `earlier` are the calls of git that come before it in the same command.
    """
    if not git.is_plain or git_keeps_files(git.subcommand, git.options):
        return None
    if git.subcommand == "worktree" and git.options.operands[:1] == ["remove"]:
        path = real_path(posixpath.join(git.directory, git.options.operands[-1]))
        return RemoveTree(path) if os.path.isfile(f"{path}/.git") else None
    if git.subcommand == "apply":
        return _reversed_diff(git, earlier[-1]) if earlier else None
    if git.subcommand in ("stash", "branch"):
        changes_names = any(call.subcommand in _CHANGES_NAMES for call in earlier)
        return None if changes_names else _drop(git)
    if git.subcommand == "clean":
        return None if git.options.is_on("-n --dry-run") else _clean(git.options)
    restore = _restore(git)
    if restore and git.options.has("--recurse-submodules"):
        return replace(restore, enters_submodules=True)
    return restore


def _drop(git: GitCall) -> Drop | None:
    names = git.options.operands
    if git.stash_action == "clear":
        return Drop(["--walk-reflogs", "refs/stash"])
    if git.stash_action == "drop":
        entry = names[1] if len(names) > 1 else "0"
        return Drop(["--no-walk", f"stash@{{{entry}}}" if entry.isdecimal() else entry])
    if git.subcommand == "branch" and git.options.has("-D") and not git.options.has("-r --remotes"):
        branches = [f"refs/heads/{name}" for name in names]
        others = [*(f"--exclude={name}" for name in names), "--branches", "--remotes", "--tags"]
        return Drop([*branches, "--not", *others])
    return None


def _reversed_diff(apply: GitCall, diff: GitCall) -> Restore | None:
    """`git diff PATH | git apply -R` does what `git restore PATH` does."""
    options = apply.options
    if diff.subcommand != "diff" or options.operands or not options.has("-R --reverse"):
        return None
    if options.has("--check --stat --cached"):
        return None
    paths = [name for name in diff.options.operands if name != "HEAD"]
    return Restore(paths or [WHOLE_TREE], keeps_index="HEAD" not in diff.args)


def _restore(git: GitCall) -> Restore | None:
    options = git.options
    operands = options.operands
    is_forced = options.has("-f --force --discard-changes")
    match git.subcommand:
        case "reset" if options.has("--hard --merge"):
            return Restore([WHOLE_TREE], [*operands, "HEAD"][0], moves_branch=True)
        case "checkout" | "switch" if _REPLACES_A_BRANCH & dict(options.given).keys():
            return None
        case "switch" if is_forced:
            starts = operands[1:] if options.has("-c --create") else operands
            return Restore([WHOLE_TREE], [*starts, "HEAD"][0])
        case "checkout":
            return _checkout(git, is_forced)
        case "restore" if operands:
            is_staged = options.has("-S --staged")
            source = options.value("-s --source") or ("HEAD" if is_staged else None)
            return Restore(operands, source, keeps_index=not is_staged)
        case "checkout-index" if is_forced and not options.has("--stdin --prefix"):
            return Restore(operands or ["."], keeps_index=True)
        case "rm" if is_forced and operands:  # Without force, git refuses to lose anything.
            return Restore(operands, enters_submodules=True)
    return None


def _checkout(git: GitCall, is_forced: bool) -> Restore | None:
    operands = git.options.operands
    paths = git.args[git.args.index("--") + 1 :] if "--" in git.args else []
    if git.options.has("--ours --theirs") and operands != ["."]:
        return None  # Taking one side of a conflict discards nothing that is not committed.
    if paths and len(paths) == len(operands):
        return Restore(paths, keeps_index=True)
    if paths:
        return Restore(paths, operands[0])
    if not operands:
        return Restore([WHOLE_TREE], "HEAD") if is_forced else None
    first, *rest = operands
    if is_forced:
        return Restore(rest or [WHOLE_TREE], first, source_may_be_path=True)
    may_be_path = is_glob(first) or first.startswith(":") or "." in first
    if rest or may_be_path or os.path.lexists(posixpath.join(git.directory, first)):
        return Restore(rest, first, source_may_be_path=True)
    return None  # A change of branch, which git refuses if it would lose anything.


def _clean(options: Options) -> Clean | None:
    excluded = options.values("-e --exclude")
    if options.has("-X"):
        states = ["ignored"]
    else:
        states = ["untracked", "ignored"] if options.has("-x") else ["untracked"]
    if any(pattern.startswith("!") for pattern in excluded) or (excluded and options.has("-X")):
        return None  # These add to what is deleted.
    return Clean(
        pathspecs=options.operands or ["."],
        states=states,
        enters_directories=options.has("-d") or bool(options.operands),
        removes_repositories=len(options.values("-f --force")) > 1,
        excluded=excluded,
    )
