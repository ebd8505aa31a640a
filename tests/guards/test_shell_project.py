"""The project's root, apart from the directory of a call. Nothing runs these commands."""

import pytest

from hookgate_broker.testing import Harness
from hookgate_guards import shell
from hookgate_guards._base.entry import Entry
from rig import tool_call

PROJECT = "/home/dev/shop"


@pytest.mark.parametrize(
    ("cwd", "command", "outcome"),
    [
        (f"{PROJECT}/src", "cd .. && rm -rf build", "pass"),
        (f"{PROJECT}/build", "rm -rf *", "pass"),
        (f"{PROJECT}/src", "cd ../.. && rm -rf shop", "block"),
        ("/home/dev/other", "rm -rf data", "ask"),
    ],
)
def test_a_command_is_judged_against_the_project_and_not_its_directory(cwd, command, outcome):
    payload = tool_call(command=command) | {"context": {"cwd": cwd, "projectDir": PROJECT}}
    decision = Harness(shell.build(Entry("shell"))).emit("before_tool_call", payload)
    assert (decision.outcome, decision.failure) == (outcome, None)
