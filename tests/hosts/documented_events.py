"""Events as Cursor's manual, VS Code's source and the real Copilot CLI give them."""

import itertools

_numbers = itertools.count()


def cursor(name="preToolUse", **fields):
    return {
        "hook_event_name": name,
        "conversation_id": "c1",
        "generation_id": f"g{next(_numbers)}",
        "model": "m",
        "cursor_version": "3.11.25",
        "workspace_roots": ["/project"],
        "transcript_path": None,
        **fields,
    }


def copilot(name="PreToolUse", **fields):
    stamp = f"2027-01-02T15:38:32.{next(_numbers):03}Z"
    return {
        "hook_event_name": name,
        "session_id": "s1",
        "timestamp": stamp,
        "cwd": "/project",
    } | fields


def vscode(name="PreToolUse", **fields):
    call_id = {"tool_use_id": "t1__vscode-1"} if "tool_name" in fields else {}
    return copilot(name, transcript_path="/t.jsonl", **call_id, **fields)


def shell_call(host, command):
    tool = {"cursor": "Shell", "copilot": "Bash", "vscode": "run_in_terminal"}[host]
    return EVENTS[host](tool_name=tool, tool_input={"command": command})


EVENTS = {"cursor": cursor, "copilot": copilot, "vscode": vscode}
