"""One set of Claude Code hooks, imported and then run for each real coding agent."""

import json
import sys

import pytest

from hosts.scenarios import TRY_TO_STOP
from rig import Rig

pytestmark = [pytest.mark.hosts, pytest.mark.timeout(600)]

SCRIPT = """
import json, sys
event = json.load(sys.stdin)
name, given = event["hook_event_name"], event.get("tool_input", {})
if name == "SessionStart":
    print("The tide is low.")
elif name == "Stop" and not event["stop_hook_active"]:
    print(json.dumps({"decision": "block", "reason": "Water the plants first."}))
elif event.get("tool_name") == "Bash" and "forbidden" in given["command"]:
    print("Not that command.", file=sys.stderr)
    sys.exit(2)
elif event.get("tool_name") == "Bash" and "draft" in given["command"]:
    updated = given | {"command": given["command"].replace("draft", "final")}
    print(json.dumps({"hookSpecificOutput": {"hookEventName": name, "updatedInput": updated}}))
elif event.get("tool_name") == "Write" and given["file_path"].endswith(".lock"):
    print("Not that file.", file=sys.stderr)
    sys.exit(2)
"""


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini"], indirect=True)
def test_imported_hooks_guard_the_agent(agent):
    agent.broker_rig = broker = Rig()
    try:
        line = f"{sys.executable} {broker.write('policy.py', SCRIPT)}"
        group = {"hooks": [{"type": "command", "command": line, "timeout": 60}]}
        hooks = {
            "PreToolUse": [group | {"matcher": "Bash|Write"}],
            "SessionStart": [group],
            "Stop": [group],
        }
        broker.write(".claude/settings.json", json.dumps({"hooks": hooks}))
        broker.serve("[broker]\nevent_timeout = 60\n" + broker.cli("import", "claude-code").stdout)
        told = agent.run(
            agent.shell("touch forbidden"),
            agent.write(agent.rig.dir / "a.lock", "x\n"),
            agent.shell("touch draft"),
            TRY_TO_STOP,
            agent.shell("touch went_on"),
        )
    finally:
        broker.close()
    names = "forbidden", "a.lock", "draft", "final", "went_on"
    assert [name for name in names if (agent.rig.dir / name).exists()] == ["final", "went_on"]
    for words in "The tide is low.", "Not that command", "Not that file", "Water the plants":
        assert words in told
