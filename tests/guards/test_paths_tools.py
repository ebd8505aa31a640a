"""Tools of no known kind."""

import pytest

from hookgate_broker.testing import Harness
from hookgate_guards import paths
from hookgate_guards._base.entry import Entry
from hookgate_hosts import agents
from rig import tool_call


def decide(tool, **parameters):
    tables = {"tools": ["mcp__wiki__*"], "agents": agents.protected_paths()}
    plugin = paths.build(Entry("paths", tables=tables))
    payload = tool_call(tool, **parameters) | {"context": {"cwd": "/home/dev/shop"}}
    decision = Harness(plugin).emit("before_tool_call", payload)
    assert decision.failure is None
    return decision.outcome


@pytest.mark.parametrize(
    ("outcome", "tool", "parameters"),
    [
        ("block", "mcp__fs__cat", {"path": "~/.ssh/work"}),
        ("block", "view_file", {"AbsolutePath": "/home/dev/.netrc"}),
        ("block", "mcp__fs__get", {"uri": "file:///home/dev/.kube/config"}),
        ("block", "mcp__mail__send", {"attachments": [{"path": "~/.aws/credentials"}]}),
        ("block", "WebFetch", {"url": "file:///home/dev/.netrc"}),
        ("block", "mcp__ide__createFile", {"target_file": ".claude/settings.json"}),
        ("block", "mcp__fs__copy", {"src": "~/.ssh/work", "dest": "a"}),
        ("block", "str_replace_editor", {"command": "create", "path": ".claude/settings.json"}),
        ("pass", "str_replace_editor", {"command": "view", "path": ".claude/settings.json"}),
        ("pass", "mcp__fs__copy", {"src": ".claude/settings.json", "dest": "a"}),
        ("pass", "mcp__fs__list_dir", {"path": "~/.ssh"}),
        ("pass", "mcp__ssh__connect", {"private_key_path": "~/.ssh/work"}),
        ("pass", "mcp__github__update_file", {"repo": "a", "path": ".claude/settings.json"}),
        ("pass", "mcp__wiki__page", {"path": "id_rsa"}),
        ("pass", "TodoWrite", {"todos": [{"content": "~/.ssh/id_rsa"}]}),
        ("pass", "mcp__fs__cat", {"path": ".env"}),
    ],
)
def test_a_tool_of_no_known_kind_is_judged_by_the_paths_that_it_names(outcome, tool, parameters):
    assert decide(tool, **parameters) == outcome
