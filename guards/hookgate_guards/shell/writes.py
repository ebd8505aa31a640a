"""Which files a shell command is likely to change, as far as its words say.

A change counts as the agent's only if it is foreseen here, so a miss costs a question and no more.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from hookgate_guards._base.files import joined
from hookgate_guards._bash.interpreters import is_interpreter
from hookgate_guards._bash.model import RESERVED, Call, Reading, resolve
from hookgate_guards._bash.options import Options
from hookgate_guards.shell import files
from hookgate_guards.shell.conversation import MAX_PATHS
from hookgate_guards.shell.discards import GitCall

MAX_NAMES = 200
_MAX_SCRIPT = 1 << 16
# These make no file, other than those that the reading of the command names.
_MAKES_NOTHING = re.compile(
    r"[:[]|[ef]?grep|[gm]?awk|basename|cat|cd|chmod|cmp|cp|cut|date|diff|dirname|du|echo|env|exit"
    r"|export|false|fd|file|find|git|head|jq|less|ln|ls|mkdir|mv|nl|od|popd|printf|ps|pushd|pwd|read"
    r"|realpath|rg|rm|rmdir|sed|set|sleep|sort|stat|sudo|tail|tee|test|timeout|touch|tr|tree|true"
    r"|type|uniq|wc|which|xargs|xxd"
)
_FORMATS = re.compile(
    r"(autopep8|black|cargo fmt|clang-format|dart format|dotnet format|go fmt|gofmt|goimports|isort"
    r"|pre-commit|prettier|pyupgrade|ruff format|rustfmt|terraform fmt|yapf|\w+ (run )?(fmt|format)"
    r"|.* --(fix|write|autocorrect))( .*)?"
)
# These rewrite tracked files too, and their operands do not say which.
_GENERATES = re.compile(
    r"(\w+ (run )?(gen|generate|codegen)(:\S*)?|(jest|vitest)( .*)? -u"
    r"|.* --(update-?[sS]napshots?|snapshot-update))( .*)?"
)
_EDITS_IN_PLACE = ("sed", "gsed", "perl", "ruby")
_BACKUP_SUFFIX = re.compile(r"(?:-[a-zA-Z]*i|--in-place=)([.~_][\w.~-]*)")
_WALKS_FILES = re.compile(r"\b(r?glob|iglob|globSync|walk|listdir|iterdir|readdirSync)\(")
_TESTS = re.compile(
    r"(pytest|unittest|tox|nox|jest|vitest|rspec|phpunit|ctest"
    r"|\S+ (run )?(test|check|pytest)(:\S*)?)( .*)?"
)
_INSTALLS = re.compile(r"bun|bundle|cargo|composer|go|npm|pipenv|pnpm|poetry|uv|yarn")
_CHANGES_DEPENDENCIES = re.compile(
    r"\S+ (mod )?(add|remove|rm|i|install|uninstall|up|update|upgrade|require|get|tidy|version|init"
    r"|pkg|audit)( .*)?"
)
_MANIFESTS = (
    "package.json", "Cargo.toml", "go.mod", "Gemfile", "composer.json", "Pipfile", "pyproject.toml",
)  # fmt: skip
_LOCK_FILES = (
    "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "Cargo.lock", "go.sum",
    "Gemfile.lock", "composer.lock", "Pipfile.lock", "poetry.lock", "uv.lock",
)  # fmt: skip
# For code in lower case. Each choice starts with a literal, which makes the search quick.
_WRITES_FILES = re.compile(r"""write|dump|save|inplace|copy|"[wa][b+]?["']|'[wa][b+]?["']|sed -i""")
_QUOTED_NAME = re.compile(r"""["']([\w./@+-]{1,200})["']""")
_PATCHED_NAME = re.compile(r"(?m)^\+\+\+ (?:b/)?(\S+)")
_MOVES_IN_CODE = re.compile(r"\b(rename(Sync)?|move|os\.replace)\(")
_SIGNS_OF_A_MOVE = ("rename", "move(", "os.replace(")  # The search is slow.


@dataclass
class Writes:
    """What one call is expected to change.

    `named` maps each file to a checksum of its new contents, if those are known.
    """

    named: dict[str, int | None] = field(default_factory=dict)
    moves: list[tuple[str, str]] = field(default_factory=list)
    rewrites: list[str] = field(default_factory=list)  # Directories in which any file may change.
    creates: list[str] = field(default_factory=list)  # Those in which programs run.
    only_tests: bool = True  # Whether those programs do no more than run tests.
    commits_in: str | None = None  # Where it commits or stashes.
    commits_untracked: bool = False  # Whether untracked files may go into that commit.

    def name(self, path: str) -> None:
        if len(self.named) < MAX_NAMES and not RESERVED.search(path):
            self.named.update(dict.fromkeys(files.matches(path, MAX_NAMES)))


def of_command(reading: Reading) -> Writes:
    writes = Writes()
    for access in reading.accesses:
        if access.kind in ("read", "delete", "move") or access.by in ("git", "mv"):
            continue
        if access.tree and access.by == "cp" and not os.path.lexists(access.path):
            writes.creates.append(os.path.dirname(access.path))
        if access.by == "mkdir" and not os.path.lexists(access.path):
            writes.creates.append(access.path)
        if access.by in _EDITS_IN_PLACE and access.call:
            _add_edit_in_place(access.path, access.call, writes)
        elif not access.path.startswith("/dev/"):
            writes.name(access.path)
    writes.only_tests = not writes.creates
    for call in reading.calls:
        writes.moves += moves(call)
        if call.program == "git":
            _add_git(GitCall.of(call), call, writes)
        elif not _MAKES_NOTHING.fullmatch(call.program) and not RESERVED.search(call.cwd):
            _add_program(call, writes)
    if any(call.program == "git" and call.args[:1] == ("add",) for call in reading.calls):
        writes.commits_untracked = True
    if unstashes(reading.calls):
        return Writes()  # What comes out of the stash may be a person's.
    writes.creates = [place for place in writes.creates if not RESERVED.search(place)]
    if writes.moves:
        writes.rewrites.clear()
        writes.creates.clear()
    return writes


def moves(call: Call) -> list[tuple[str, str]]:
    """Each path that `mv` or `git mv` moves, with its new name."""
    git = GitCall.of(call) if call.program == "git" else None
    if call.program == "mv":
        directory = call.cwd
        options = Options(call.args, "-t --target-directory -S --suffix")
    elif git and git.subcommand == "mv":
        directory = git.directory
        options = git.options
    else:
        return []
    names = [*options.operands, *options.values("-t --target-directory")]
    if len(names) < 2 or RESERVED.search("".join([directory, *names])):
        return []
    *patterns, target = (resolve(name, directory) for name in names)
    sources = [source for pattern in patterns for source in files.matches(pattern, MAX_PATHS)]
    # A directory that does not exist yet may be made by the same command.
    is_into = os.path.isdir(target) or len(sources) > 1 or names[-1].endswith("/")
    if is_into:
        return [(source, joined(target, os.path.basename(source))) for source in sources]
    return [(source, target) for source in sources]


def unstashes(calls: Sequence[Call]) -> bool:
    """Whether the calls take something from the stash that they did not put there."""
    depth = 0
    for git in (GitCall.of(call) for call in calls if call.program == "git"):
        action = git.stash_action
        if action in ("push", "save"):
            depth += 1
        elif action in ("pop", "apply", "branch"):
            depth -= 1
            if depth < 0 or len(git.options.operands) > 1:
                return True
    return False


def _add_edit_in_place(path: str, call: Call, writes: Writes) -> None:
    """As in `sed -i.bak`, or `grep -l old | xargs sed -i`, whose files are not known."""
    if RESERVED.search(path):
        directory = os.path.dirname(RESERVED.split(path)[0]) or call.cwd
        if not RESERVED.search(directory):
            writes.rewrites.append(directory)
        return
    writes.name(path)
    for backup in filter(None, map(_BACKUP_SUFFIX.fullmatch, call.args)):
        for edited in files.matches(path, MAX_NAMES):
            writes.name(edited + backup[1])


def _add_git(git: GitCall, call: Call, writes: Writes) -> None:
    if not git.is_plain:
        return
    directory = resolve(git.directory, "/")
    if git.subcommand in ("commit", "revert"):
        writes.commits_in = directory
        writes.commits_untracked = True
    elif git.stash_action in ("push", "save") and not git.options.has("-a --all"):
        writes.commits_in = directory
        writes.commits_untracked |= git.options.has("-u --include-untracked")
    elif git.subcommand == "clone":
        writes.creates.append(directory)
        writes.only_tests = False
    elif git.subcommand == "apply":
        _add_patch(call, directory, writes)
    elif git.subcommand == "checkout" and len(git.options.operands) > 1 and git.args[0] != "--":
        is_stash = "stash" in git.options.operands[0]
        for name in [] if is_stash else git.options.operands[1:]:
            writes.name(resolve(name, directory))


def _add_program(call: Call, writes: Writes) -> None:
    words = call.args[1:] if call.args[:1] == ("-m",) else (call.program, *call.args)
    line = " ".join(words[:20])
    if _FORMATS.fullmatch(line):
        named = (resolve(word, call.cwd) for word in words[1:20])
        writes.rewrites += [path for path in named if os.path.lexists(path)] or [call.cwd]
    elif _GENERATES.fullmatch(line):
        writes.rewrites.append(call.cwd)
    elif call.program == "patch":
        _add_patch(call, call.cwd, writes)
        for name in Options(call.args, "-p -i -d -o").operands[:1]:
            writes.name(resolve(name, call.cwd))
    elif _INSTALLS.fullmatch(call.program):
        manifests = _MANIFESTS if _CHANGES_DEPENDENCIES.fullmatch(line) else ()
        writes.rewrites += (f"{call.cwd}/{name}" for name in (*manifests, *_LOCK_FILES))
    elif is_interpreter(call.program):
        code = _text_given(call)
        if any(sign in code for sign in _SIGNS_OF_A_MOVE) and _MOVES_IN_CODE.search(code):
            return  # What arrives under a new name may be a person's.
        if _WRITES_FILES.search(code.lower()):
            if _WALKS_FILES.search(code):
                writes.rewrites.append(call.cwd)
            for name in dict.fromkeys(_QUOTED_NAME.findall(code)):
                if "." in name or "/" in name:
                    writes.name(resolve(name, call.cwd))
    writes.creates.append(call.cwd)
    writes.only_tests &= bool(_TESTS.fullmatch(line))


def _add_patch(call: Call, directory: str, writes: Writes) -> None:
    for name in _PATCHED_NAME.findall(_text_given(call)):
        writes.name(resolve(name, directory))


def _text_given(call: Call) -> str:
    """A program's input and arguments, and the text of the first file that these name."""
    operands = [arg for arg in call.args if not arg.startswith("-") and len(arg) < 256]
    script = files.contents(resolve(operands[0], call.cwd), _MAX_SCRIPT) if operands else None
    return "\n".join([call.stdin or "", *call.args, (script or b"").decode(errors="replace")])
