"""Every verdict of a ready-made guard names its rule. Nothing runs the commands."""

import ast

import pytest

from hookgate_broker.testing import Harness
from hookgate_guards import paths, shell
from hookgate_guards._base.entry import Entry
from rig import ROOT, tool_call


@pytest.mark.parametrize(
    ("guard", "call", "rule"),
    [
        (shell, tool_call(command="sudo rm -rf /usr"), "wipe"),
        (shell, tool_call(command="sudo ls"), "sudo"),
        (paths, tool_call("Read", file_path="~/.ssh/id_rsa"), "protected-read"),
        (paths, tool_call("Write", file_path="~/.ssh/authorized_keys"), "protected-write"),
    ],
)
def test_the_decision_has_the_rule(guard, call, rule):
    assert Harness(guard.build(Entry("g"))).emit("before_tool_call", call).rule == rule


def test_no_verdict_is_made_without_a_rule_and_the_manual_has_each_name():
    manual = "".join(page.read_text("utf-8") for page in ROOT.glob("docs/guards/*.md"))
    made = [
        (f"{file}:{node.lineno}", node)
        for file in (ROOT / "guards").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).split(".")[-1] in ("block", "ask", "Verdict", "refusal")
        and (isinstance(node.func, ast.Name) or node.func.attr == "refusal")
    ]
    assert len(made) > 10
    for place, call in made:
        rules = [keyword.value for keyword in call.keywords if keyword.arg == "rule"]
        assert rules, place
        # `rule=None` is for an ask that no grant may cover.
        if isinstance(rules[0], ast.Constant) and rules[0].value is not None:
            assert f"`{rules[0].value}`" in manual, place


@pytest.mark.parametrize("verdict", ["ask", "block"])
def test_an_operators_own_shell_rule_has_a_valid_name(verdict):
    rules = [{"command": "make launch", "reason": "only CI does that", "verdict": verdict}]
    config = {"plugins": {"g": {"settings": {"rules": rules}}}}
    harness = Harness(shell.build(Entry("g")), config=config)
    decision = harness.emit("before_tool_call", tool_call(command="make launch"))
    assert (decision.outcome, decision.rule, decision.failure) == (verdict, "own-rule-1", None)
