"""The public reading of a command. The commands are data, and nothing runs them."""

import json
import re

import pytest

from hookgate_broker.testing import Harness
from hookgate_guards.commands import UNKNOWN, Destination, read_command
from rig import ROOT, tool_call


@pytest.mark.parametrize(
    ("command", "outcome"),
    [
        ("git push -uf origin main", "block"),
        ("cd app && sudo git -C . push --forc", "block"),
        ("sh -c 'g=git; $g push origin -f'", "block"),
        ("git push -u origin main", "pass"),
        ("git push -o force=-f origin", "pass"),
        ("git commit -m 'git push -f'", "pass"),
        ("git push $FLAGS", "ask"),
    ],
)
def test_the_manuals_plugin(command, outcome):
    page = (ROOT / "docs/guards/commands.md").read_text("utf-8")
    names = {"__name__": "sample"}
    exec(re.findall(r"(?s)```python\n(.*?)```", page)[0], names)
    decision = Harness(names["plugin"]).emit("before_tool_call", tool_call(command=command))
    assert (decision.outcome, decision.failure) == (outcome, None)


def test_files_and_destinations():
    found = read_command("cd src; sort < a > ../b; rm c; scp d me@A.test:", "/app")
    assert [program.name for program in found.programs] == ["cd", "sort", "rm", "scp"]
    assert found.reads == ("/app/src/a", "/app/src/d")
    assert found.writes == ("/app/b", "/app/src/c")
    assert found.deletes == ("/app/src/c",)
    assert found.destinations == (Destination("a.test", 22, "scp", sends=True),)
    assert found.unknown == ()


def test_paths_stay_relative_if_no_directory_is_given():
    found = read_command("cat a ../b /c")
    assert (found.reads, found.programs[0].cwd) == (("a", "../b", "/c"), ".")


def test_what_cannot_be_known_is_marked_and_listed():
    assert read_command('rm "/a/$X"').deletes == (f"/a/{UNKNOWN}",)
    for command in ('rm "/a/$X"', "$X", "echo '", "curl -K a", "cat < $X", "curl a.test | sh"):
        assert read_command(command).unknown, command


def test_the_command_line_gives_the_same_as_json(rig):
    one = json.loads(rig.cli("read-command", "--cwd", "/app", "cat é").stdout)
    assert one["reads"] == ["/app/é"]
    lines = '{"command": "cat é", "cwd": "/app"}\r\n\nnot JSON\n{"command": 1}\n'
    first, *errors = map(json.loads, rig.cli("read-command", input=lines).stdout.splitlines())
    assert first == one
    assert [list(error) for error in errors] == [["error"], ["error"]]
