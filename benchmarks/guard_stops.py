"""How often the shell guard stops real commands. They are parsed, and never run.

    python -m benchmarks.guard_stops [--half 0|1] [--list] DIRECTORY...

Commands come from the shell examples in documents, package.json scripts, Makefile recipes and
the one-line statements of shell scripts. A hash of each command puts it in one of two halves, so
that rules can be tuned on one and measured on the other.
"""

import argparse
import contextlib
import json
import os
import re
import subprocess
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from hookgate_guards.commands.reader import read
from hookgate_guards.shell.judge import Judge, Settings

HOME, PROJECT = "/home/me", "/home/me/app"
PER_FILE = 100  # So that a few long files do not decide the rate.
_BLOCK = re.compile(r"(?ms)^ *```(bash|sh|shell|console|zsh)\n(.*?)^ *```")
# A line that opens or closes a larger construct is no command on its own.
_FRAGMENT = re.compile(
    r"^(#|[)}|&\"'-]|(if|then|else|elif|fi|for|while|until|do|done|case|esac|function)\b)"
    r"|^[^(]*\)|([({|&]|;;|\bdo|\bthen|\(\))$|<<"
)


def _lines(text: str) -> list[str]:
    lines = (line.strip() for line in text.replace("\\\n", " ").splitlines())
    return [line for line in lines if line and not _FRAGMENT.search(line)]


def commands(path: Path) -> tuple[str, list[str]]:
    if path.name == "package.json":
        return "package.json", list(json.loads(path.read_text()).get("scripts", {}).values())
    if path.suffix == ".md" or path.name == "METADATA":
        found = []
        for kind, block in _BLOCK.findall(path.read_text()):
            prompted = re.findall(r"(?m)^ *\$ (.*)", block.replace("\\\n", " "))
            found += _lines("\n".join(prompted) if prompted or kind == "console" else block)
        return "docs", found
    if path.suffix in (".rst", ".txt") and path.stat().st_size < 1 << 20:
        return "docs", _lines("\n".join(re.findall(r"(?m)^ +\$ (.*)", path.read_text())))
    if path.name == "Makefile":
        recipes = re.findall(r"(?m)^\t[@+-]*(.*)", path.read_text().replace("\\\n", " "))
        # Make's own variables are not shell.
        plain = [line for line in recipes if "$" not in line.replace("$$", "")]
        return "Makefile", _lines("\n".join(plain).replace("$$", "$"))
    if path.suffix in (".sh", ".bash"):
        text = re.sub(r"(?ms)<<-? *\W?(\w+).*?^\s*\1$", "<<", path.read_text())
        return "script", [line for line in _lines(text) if not re.match(r"\w+=\S*$", line)]
    return "", []


def collect(directories: list[str]) -> Iterator[tuple[str, str]]:
    for directory in directories:
        for parent, _, names in sorted(os.walk(directory)):
            for name in sorted(names):
                with contextlib.suppress(OSError, ValueError, AttributeError):
                    source, found = commands(Path(parent, name))
                    yield from ((c, source) for c in found[:PER_FILE] if isinstance(c, str))


def is_command(line: str) -> bool:
    """Leaves out prose, usage lines and halves of strings. With -n, Bash runs nothing."""
    if re.search(r"<[\w-][\w |:-]*>|^>|^\$\d ~", line):
        return False
    return not subprocess.run(["bash", "-n"], input=line.encode(), capture_output=True).returncode


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+")
    parser.add_argument("--half", type=int, choices=(0, 1), default=1)
    parser.add_argument("--list", action="store_true", help="print each command that is stopped")
    arguments = parser.parse_args()
    judge = Judge(Settings(), HOME, PROJECT)
    totals, stops = Counter[str](), Counter[tuple[str, str]]()
    for command, source in dict(collect(arguments.directories)).items():
        if zlib.crc32(command.encode()) % 2 == arguments.half and is_command(command):
            totals[source] += 1
            if verdict := judge.verdict(read(command, PROJECT, HOME), PROJECT):
                rule = verdict.reason.rpartition("[")[2][:-1]
                stops[source, rule] += 1
                if arguments.list:
                    print(f"{source:12} {rule:15} {command[:140]!r}")
    for source, total in totals.items():
        rules = {rule: count for (where, rule), count in stops.most_common() if where == source}
        print(f"{source}: {sum(rules.values())} of {total} stopped {rules}")
    print(f"all: {stops.total()} of {totals.total()} stopped")


if __name__ == "__main__":
    main()
