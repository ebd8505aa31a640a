"""How often the guards stop real commands. They are parsed, and never run.

    python -m benchmarks.guard_stops DIRECTORY... [--guards NAME...] [--half 0|1] [--list]

Commands come from recorded sessions of mini-swe-agent (*.traj.json), the shell examples in
documents, package.json scripts, Makefile recipes and the one-line statements of shell scripts. A
hash puts each session, or each other command, in one of two halves, so that rules can be tuned on
one and measured on the other. The guards have their default settings and see no working tree.
So `network` allows no host, and `flow` follows each session as one conversation. `flow-labelled`
is its worst case, in which every conversation has both labels from its start.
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
from typing import NamedTuple

from hookgate import Plugin
from hookgate.events import BeforeToolCall
from hookgate_broker.testing import Harness
from hookgate_guards import flow, network, paths, shell
from hookgate_guards._base.entry import Entry
from hookgate_hosts import agents

HOME, PROJECT = "/home/me", "/home/me/app"
SESSION_PROJECT = "/testbed"  # As in SWE-bench's containers.
PER_FILE = 100  # So that a few long files do not decide the rate.
_BLOCK = re.compile(r"(?ms)^ *```(bash|sh|shell|console|zsh)\n(.*?)^ *```")
# A line that opens or closes a larger construct is no command on its own.
_FRAGMENT = re.compile(
    r"^(#|[)}|&\"'-]|(if|then|else|elif|fi|for|while|until|do|done|case|esac|function)\b)"
    r"|^[^(]*\)|([({|&]|;;|\bdo|\bthen|\(\))$|<<"
)


class Sample(NamedTuple):
    """One command, with the kind of file that it came from."""

    source: str
    command: str
    half: int
    session: str = ""


def _half(name: str) -> int:
    return zlib.crc32(name.encode()) % 2


def _lines(text: str) -> list[str]:
    lines = (line.strip() for line in text.replace("\\\n", " ").splitlines())
    return [line for line in lines if line and not _FRAGMENT.search(line)]


def session(path: Path) -> Iterator[str]:
    """The agent ran a reply's command only if the reply held exactly one."""
    for message in json.loads(path.read_text())["messages"]:
        if message["role"] == "assistant":
            blocks = re.findall(r"(?s)```bash\s*\n(.*?)\n```", message["content"] or "")
            if len(blocks) == 1:
                yield blocks[0].strip()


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


def collect(directories: list[str]) -> Iterator[Sample]:
    """Every command of a session counts. Any other counts once, however many files hold it."""
    others: dict[str, str] = {}
    for directory in directories:
        for parent, _, names in sorted(os.walk(directory)):
            for name in sorted(names):
                path = Path(parent, name)
                if name.endswith(".traj.json"):
                    for text in session(path):
                        yield Sample("session", text, _half(name), name)
                    continue
                with contextlib.suppress(OSError, ValueError, AttributeError):
                    source, found = commands(path)
                    others |= {text: source for text in found[:PER_FILE] if isinstance(text, str)}
    for command, source in others.items():
        if is_command(command):
            yield Sample(source, command, _half(command))


def is_command(line: str) -> bool:
    """Leaves out prose, usage lines and halves of strings. With -n, Bash runs nothing."""
    if re.search(r"<[\w-][\w |:-]*>|^>|^\$\d ~", line):
        return False
    return not subprocess.run(["bash", "-n"], input=line.encode(), capture_output=True).returncode


def harness(name: str) -> Harness:
    if name == "paths":
        return Harness(paths.build(Entry("paths", tables={"agents": agents.protected_paths()})))
    if name != "flow-labelled":
        guard = {"shell": shell, "network": network, "flow": flow}[name]
        return Harness(guard.build(Entry(name)))
    labeller = Plugin("labeller")

    @labeller.guard("before_tool_call")
    def label(event: BeforeToolCall) -> None:
        event.add_label("private")
        event.add_label("untrusted")

    return Harness(labeller, flow.build(Entry("flow")))


def stopped_by(guards: dict[str, Harness], sample: Sample) -> str | None:
    """The rule that stops a command, without the host that its name may end with."""
    call = {
        "toolName": "Bash",
        "parameters": {"command": sample.command},
        "context": {"cwd": SESSION_PROJECT if sample.source == "session" else PROJECT},
    }
    for name, guard in guards.items():
        conversation = {"conversationId": sample.session or sample.command[:200]}
        decision = guard.emit("before_tool_call", call | (conversation if "flow" in name else {}))
        if decision.failure:
            return "failure"
        if not decision.proceed:
            return (decision.rule or name).partition(":")[0]
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+")
    names = ("shell", "paths", "network", "flow", "flow-labelled")
    parser.add_argument("--guards", nargs="+", choices=names, default=names[:2])
    parser.add_argument("--half", type=int, choices=(0, 1), help="the default is both")
    parser.add_argument("--list", action="store_true", help="print each command that is stopped")
    arguments = parser.parse_args()
    os.environ["HOME"] = HOME
    guards = {name: harness(name) for name in arguments.guards}
    totals, stops = Counter[str](), Counter[tuple[str, str]]()
    for sample in collect(arguments.directories):
        if arguments.half in (None, sample.half):
            totals[sample.source] += 1
            if rule := stopped_by(guards, sample):
                stops[sample.source, rule] += 1
                if arguments.list:
                    print(f"{sample.source:12} {sample.half} {rule:15} {sample.command[:300]!r}")
    for source, total in totals.items():
        rules = {rule: count for (where, rule), count in stops.most_common() if where == source}
        print(f"{source}: {sum(rules.values())} of {total} stopped {rules}")
    print(f"all: {stops.total()} of {totals.total()} stopped")


if __name__ == "__main__":
    main()
