"""The git commands that a pattern cannot judge, because their operands decide."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from hookgate_guards._bash.model import UNKNOWN, Call, is_known
from hookgate_guards._bash.options import (
    Options,
    git_keeps_files,
    git_options,
    git_subcommand_options,
)

# Branch names have dots too, as in v1.2 and release/2.x, so a file's suffix starts with a letter.
_BRANCH = re.compile(r"(origin|upstream|feat|feature|fix|bugfix|hotfix|chore|dependabot|renovate)/")
_PATH = re.compile(r"^[.:/]|\*|/$|\.(?!x$)[a-zA-Z]\w{0,4}$|^(Makefile|Dockerfile)$")


def findings(call: Call, protected: Sequence[str]) -> Iterator[tuple[str, str]]:
    own = git_options(call.args)
    subcommand, *args = own.operands or [""]
    options = git_subcommand_options(args)
    if {"-h", "--help"} & dict(options.given).keys() or git_keeps_files(subcommand, options):
        return
    if subcommand == UNKNOWN:
        yield "unresolved", f"git {subcommand}"
    elif subcommand == "push":
        if any(re.search(r"\.push=\+|\.mirror", setting) for setting in own.values("-c")):
            yield "force-push", "git -c … push"
        yield from _push(options, protected)
    elif subcommand == "clean":
        if not (options.is_on("-n --dry-run") or options.is_on("-i --interactive")):
            yield "discard-work", "git clean"
    elif subcommand == "restore":
        yield "discard-work", " ".join(["git restore", *options.operands[:1]])
    elif subcommand == "checkout" and not options.has("-b -B --orphan -t --track"):
        paths = args[args.index("--") + 1 :] if "--" in args else options.operands[1:]
        paths = paths or [o for o in options.operands if _PATH.search(o) and not _BRANCH.match(o)]
        # Taking one side of a conflict discards nothing that is not committed.
        if paths and (paths == ["."] or not options.has("--ours --theirs")):
            yield "discard-work", f"git checkout {paths[0]}"
    elif subcommand == "gc" and options.value("--prune") in ("now", "all"):
        yield "discard-work", "git gc --prune"
    elif subcommand == "rm" and {".", "*"} & set(options.operands):
        yield "discard-work", "git rm ."
    elif subcommand == "update-ref" and options.has("-d"):
        yield "discard-work", "git update-ref -d"


def _push(options: Options, protected: Sequence[str]) -> Iterator[tuple[str, str]]:
    if options.is_on("-n --dry-run"):
        return
    how = options.has("-f --force --force-with-lease -d --delete --mirror --prune")
    refs = [ref for ref in options.operands[1:] if how or re.match(r"\+|:.", ref)]
    verb = "git push --delete" if options.has("-d --delete") else "git push --force"
    for ref in refs:
        branch = ref.rpartition(":")[2].lstrip("+").removeprefix("refs/heads/")
        is_unnamed = branch in ("HEAD", "@", "") or "*" in branch or not is_known(branch)
        is_protected = is_unnamed or any(fnmatchcase(branch, glob) for glob in protected)
        part = f"{verb if how else 'git push'} {ref}"
        yield "force-push-protected" if is_protected else "force-push", part
    if how and not refs:  # The branch is not named, so it may be a protected one.
        yield "force-push-protected", verb
