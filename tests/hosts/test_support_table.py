"""The table of coding agents in docs/hosts.md says what the scenarios expect of the real ones."""

import itertools

import pytest

from hosts.drivers import DRIVERS
from hosts.expected import EXPECTED, Fault
from hosts.npm_programs import PINNED
from hosts.scenarios import Outcome
from rig import ROOT

TITLES = {
    "claude-code": "Claude Code",
    "codex": "Codex CLI",
    "codex-code-mode": "Codex CLI in code mode",
    "gemini": "Gemini CLI",
    "copilot": "Copilot CLI",
    "opencode": "OpenCode",
}
_OUTPUT = {
    Outcome.REDACTED: "rewritten",
    Outcome.REDACTED_AS_ERROR: "rewritten, as an error",
    Outcome.WITHHELD: "withheld",
    Outcome.LEAKED: "not checked",
}
# Each column's scenario, and the page's words for its outcomes.
COLUMNS = {
    "Block a call": ("block", {Outcome.REFUSED: "yes"}),
    "Rewrite it": ("rewrite", {Outcome.REWRITTEN: "yes", Outcome.REFUSED: "refused"}),
    # The scenarios' broker has no approver. test_approvals_on_agents.py has one.
    "Ask": ("ask", {Outcome.ASKED: "its prompt", Outcome.REFUSED: "approvers"}),
    "Notes": ("notes", {Outcome.DELIVERED: "yes"}),
    "Keep it working": ("stop_gate", {Outcome.KEPT_WORKING: "yes", Outcome.STOPPED: "no"}),
    "Result": ("redacted_result", _OUTPUT),
    "Failed command": ("failed_result", _OUTPUT),
    "MCP error": ("mcp_error", _OUTPUT),
}
GUARDED = [name for name, driver in DRIVERS.items() if getattr(driver, "supported", True)]


def rows():
    page = (ROOT / "docs/hosts.md").read_text(encoding="utf-8")
    lines = page[page.index("| Agent | Tested on |") :].splitlines()
    head, _, *body = (
        [cell.strip() for cell in line.strip("|").split("|")]
        for line in itertools.takewhile(bool, lines)
    )
    return {row[0]: dict(zip(head[1:], row[1:], strict=True)) for row in body}


def test_the_table_has_a_row_for_each_agent_that_is_run_and_no_other():
    assert rows().keys() == {TITLES[name] for name in GUARDED}


@pytest.mark.parametrize("name", GUARDED)
def test_each_row_says_what_the_scenarios_show(name):
    shown = {"Tested on": PINNED[DRIVERS[name].executable][1]}
    for column, (scenario, words) in COLUMNS.items():
        outcome = EXPECTED[name][scenario]
        shown[column] = words[outcome.today if isinstance(outcome, Fault) else outcome]
    assert rows()[TITLES[name]] == shown
    assert EXPECTED[name]["subagent"] is Outcome.REFUSED
    assert EXPECTED[name]["session"] is Outcome.EMITTED
