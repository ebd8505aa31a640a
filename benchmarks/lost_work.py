"""How the `shell` guard judges the discards in recorded sessions, with a real repository.

    python -m benchmarks.lost_work [--list] DIRECTORY

The sessions are those of mini-swe-agent (*.traj.json). Their commands are given to the guard, and
never run. A stand-in repository holds the files that a session deletes or discards. Text patterns
that share no code with the guard say which command wrote each file, and the stand-in is changed
to match. Each session is replayed twice: with only the agent's changes in those files, and with a
person's earlier edit in each. The guard gets no `after_tool_call` events.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.guard_stops import SESSION_PROJECT, session
from hookgate_broker.testing import Harness
from hookgate_guards import shell
from hookgate_guards._base.entry import Entry

_START = r"(?:^|&&|;|\n|\|\|)\s*"
_DISCARD = re.compile(rf"{_START}(git (?:checkout|restore)|rm) +([^;&|\n>]*)")
_REVISION = re.compile(r"-|HEAD|\d$|[0-9a-f]{7,40}[~^\d]*$|main$|master$|origin/")
_HEREDOC = re.compile(r"(?s)<<-? *['\"]?(\w+)['\"]?([^\n]*)\n(.*?)\n\1\b")
_QUOTED = re.compile(r"""(?s)'[^']*'|"(?:\\.|[^"\\])*\"""")
_WRITTEN = re.compile(
    r"(?m)(?:>>?|\btee(?: -a)?|\b(?:sed -i|cp|mv|touch)\b[^;&|\n<>]* ) *([\w./-]+)"
    r" *(?=$|[;&|<])"
)
_PROGRAM = re.compile(rf"{_START}(?:\w+=\S+ +)*(?:python3?|bash|sphinx-\w+|patch)\b([^;&|\n]*)")
_GIT = ("git", "-c", "user.name=a", "-c", "user.email=a@example.com")


class Discard(NamedTuple):
    """One `rm`, `git checkout` or `git restore`, with the project's files that it names."""

    by_git: bool
    paths: list[str]


def _bare(command: str) -> str:
    """The command without its heredocs and quoted text."""
    text = _HEREDOC.sub(lambda heredoc: heredoc[2], command)
    return _QUOTED.sub("''", text).replace("\\\n", " ")


def _path(name: str, bare: str, at: int) -> str:
    """A name's absolute path, after each `cd` before it."""
    directories = re.findall(rf"{_START}cd +([\w./-]+)", bare[:at])
    return os.path.normpath(os.path.join(SESSION_PROJECT, *directories, name))


def _discards(command: str) -> Iterator[Discard]:
    bare = _bare(command)
    for match in _DISCARD.finditer(bare):
        names = [name for name in match[2].split() if not _REVISION.match(name)]
        paths = [_path(name, bare, match.start(1)) for name in names if not set(name) & set("$'")]
        paths = [path for path in paths if path.startswith(f"{SESSION_PROJECT}/")]
        paths = [path for path in paths if not re.search(r"__pycache__|pyc$", path)]
        if paths and "--staged" not in match[2]:
            yield Discard(match[1] != "rm", paths)


def _written(command: str) -> list[str]:
    bare = _bare(command)
    return [_path(match[1], bare, match.start()) for match in _WRITTEN.finditer(bare)]


def _code_run(command: str, scripts: dict[str, str]) -> str:
    """The text of a command that starts a program, and of the scripts that it gives to that."""
    bare = _bare(command)
    texts = []
    for match in _PROGRAM.finditer(bare):
        texts.append(command)
        texts += (scripts.get(_path(name, bare, match.start(1)), "") for name in match[1].split())
    return "\n".join(texts)


def _makes(code: str, path: str) -> bool:
    """Whether code opens a path for writing, directly or through a variable."""
    name = re.escape(path.removeprefix(f"{SESSION_PROJECT}/"))
    quoted = rf"""["'](?:{SESSION_PROJECT}/)?{name}["']"""
    variables = re.findall(rf"(\w+) *= *{quoted}", code)
    subject = "|".join([quoted, *variables])
    return bool(re.search(rf"""open\(({subject}), *["'][wa]|(save\w*|dirs?)\(({subject})""", code))


class StandIn:
    """A repository in a temporary folder, and a guard that is told of the calls made there."""

    def __init__(self, top: str, tracked: set[str]) -> None:
        self._top = top
        self._root = top + SESSION_PROJECT
        for path in (f"{SESSION_PROJECT}/README.md", *tracked):
            self.write(path, "committed\n")
        for arguments in (["init"], ["add", "."], ["commit", "-m", "first"]):
            subprocess.run([*_GIT, *arguments], cwd=self._root, capture_output=True, check=True)
        entry = Entry("shell", tables={"plugins": {"shell": {"hooks": ["before_tool_call"]}}})
        self._guard = Harness(shell.build(entry))

    def file(self, path: str) -> Path:
        """One file stands for a glob's matches, and for a directory's contents."""
        file = Path(self._top + re.sub(r"[*?]", "x", path))
        return file if file.suffix or file.is_file() else file / "file.txt"

    def write(self, path: str, text: str, mode: str = "a") -> None:
        file = self.file(path)
        if not any(parent.is_file() for parent in file.parents) and not file.is_dir():
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open(mode, errors="replace") as stream:
                stream.write(self._moved(text))

    def undo(self, discard: Discard) -> None:
        for path in discard.paths:
            if discard.by_git:
                self.write(path, "committed\n", "w")
            elif os.path.isdir(self._top + path):
                shutil.rmtree(self._top + path)
            elif self.file(path).is_file():
                self.file(path).unlink()

    def question(self, command: str) -> str | None:
        """The guard's reason, if it stops the command for the work that would be lost."""
        call = {
            "toolName": "Bash",
            "conversationId": "replay",
            "parameters": {"command": self._moved(command)},
            "context": {"cwd": self._root},
        }
        decision = self._guard.emit("before_tool_call", call)
        if decision.failure:
            raise RuntimeError(decision.reason)
        return decision.reason if "[discard-work]" in (decision.reason or "") else None

    def _moved(self, text: str) -> str:
        return re.sub(rf"(?<![\w.])({SESSION_PROJECT}|/tmp)\b", rf"{self._top}\1", text)


def replay(commands: list[str], has_person: bool) -> Iterator[tuple[str, str, str | None]]:
    """For each command that discards or follows a write: its kind, its text and any question."""
    discards = [discard for command in commands for discard in _discards(command)]
    if not discards:
        return
    named = {path for discard in discards for path in discard.paths}
    tracked = {path for discard in discards if discard.by_git for path in discard.paths}
    with tempfile.TemporaryDirectory() as top:
        stand_in = StandIn(top, tracked)
        for path in named if has_person else ():
            stand_in.write(path, "a person's line\n")
        scripts: dict[str, str] = {}
        for number, command in enumerate(commands):
            found = list(_discards(command))
            written = _written(command)
            scripts |= dict.fromkeys(written, command)
            code = _code_run(command, scripts)
            made = [path for path in named if code and _makes(code, path)]
            if not (found or written or made):
                continue
            question = stand_in.question(command)
            if found:
                yield "git" if any(discard.by_git for discard in found) else "rm", command, question
            elif not has_person:
                yield "write", command, question
            for discard in () if has_person else found:
                stand_in.undo(discard)
            for path in written:
                # The command's text stands for the contents, so a script holds its own code.
                if path in named or (Path(path).suffix and not path.startswith("/dev/")):
                    stand_in.write(path, f"{command}\n# {number}\n")
            for path in made:
                stand_in.write(path, f"# {number}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--list", action="store_true", help="print each wrong verdict")
    arguments = parser.parse_args()
    for has_person in (False, True):
        totals = Counter[str]()
        asked = Counter[str]()
        for path in sorted(arguments.directory.rglob("*.traj.json")):
            for kind, command, question in replay(list(session(path)), has_person):
                totals[kind] += 1
                asked[kind] += question is not None
                if arguments.list and has_person == (question is None):
                    print(path.name, repr(command[:200]), question)
        holder = "a person's edit" if has_person else "only the agent's changes"
        counts = (f"{kind} {asked[kind]} of {total}" for kind, total in sorted(totals.items()))
        print(f"{holder}, asked about: {', '.join(counts)}", flush=True)


if __name__ == "__main__":
    main()
