"""Cursor, VS Code and Copilot CLI, through their own hooks and through Claude Code's."""

import json

import pytest

from adapters import policy
from hookgate.v1 import event_pb2
from hookgate_hosts import agents
from hookgate_hosts.hook import caller
from hookgate_hosts.tools.describe import Tools
from hosts.documented_events import EVENTS, copilot, cursor, shell_call, vscode
from hosts.test_hook import event, reply, run, specific

BLOCKED = "hookgate blocked this call: mkfs.none-such is not allowed"
NO_OBJECTION = {"cursor": {"permission": "allow"}, "copilot": {}, "vscode": {}}
DENIAL = {
    "cursor": {"permission": "deny", "user_message": BLOCKED, "agent_message": BLOCKED},
    "copilot": {"permissionDecision": "deny", "permissionDecisionReason": BLOCKED},
    "vscode": specific(permissionDecision="deny", permissionDecisionReason=BLOCKED),
}
NEW = {"command": "touch rewritten"}
REWRITE = {
    "cursor": {"permission": "allow", "updated_input": NEW},
    "copilot": {"modifiedArgs": NEW},
    "vscode": specific(updatedInput=NEW),
}


def parsed(named, fields):
    return caller.event_from(agents.load(named), fields)


@pytest.mark.parametrize("host", EVENTS)
def test_a_program_that_runs_claude_codes_hook_is_guarded_as_itself(gate, host):
    assert reply(gate, "claude-code", shell_call(host, "ls")) == NO_OBJECTION[host]
    seen = policy.seen(gate)
    assert (seen["context"]["host"], seen["command"], seen["cwd"]) == (host, "ls", "/project")
    assert reply(gate, "claude-code", shell_call(host, policy.FORBIDDEN)) == DENIAL[host]
    assert reply(gate, host, shell_call(host, "touch original")) == REWRITE[host]


@pytest.mark.parametrize("named", ["claude-code", "copilot", "vscode"])
@pytest.mark.parametrize("host", ["copilot", "vscode"])
def test_copilot_and_vscode_are_told_apart_in_any_file(named, host):
    assert parsed(named, shell_call(host, "ls")).agent.name == host
    assert parsed(named, EVENTS[host]("UserPromptSubmit", prompt="hi")).agent.name == host


@pytest.mark.parametrize("field", ["timestamp", "cursor_version", "workspace_roots"])
def test_one_new_field_does_not_make_claude_code_another_program(field):
    fields = event("claude-code", permission_mode="default") | {field: "new"}
    assert parsed("claude-code", fields).agent.name == "claude-code"


def test_a_variable_from_the_agent_that_started_this_one_misleads_nobody(monkeypatch):
    monkeypatch.setenv("COPILOT_CLI", "1")
    assert parsed("claude-code", event("claude-code")).agent.name == "claude-code"
    assert parsed("claude-code", shell_call("vscode", "ls")).agent.name == "vscode"


def test_an_ask_is_shown_where_the_program_enforces_it(gate):
    def asked(host):
        return reply(gate, host, shell_call(host, "ASK"))

    assert asked("copilot")["permissionDecision"] == "ask"
    assert asked("vscode")["hookSpecificOutput"]["permissionDecision"] == "ask"
    assert asked("cursor")["permission"] == "deny"


def test_a_rewrite_that_vscode_may_drop_is_refused(gate):
    refused = reply(gate, "vscode", shell_call("vscode", "EXTRA ASK"))
    assert refused["hookSpecificOutput"]["permissionDecision"] == "deny"


def test_copilots_result_is_checked_through_claude_codes_hook(gate):
    def after(text):
        result = {"result_type": "success", "text_result_for_llm": text}
        sent = copilot("PostToolUse", tool_name="Bash", tool_input={}, tool_result=result)
        return reply(gate, "claude-code", sent)

    assert after("fine") == {}
    assert after("pw hunter2")["modifiedResult"]["textResultForLlm"] == "pw [redacted]"


def test_vscode_is_told_to_stop_at_a_result_or_a_prompt(gate):
    result = vscode("PostToolUse", tool_name="read_file", tool_input={}, tool_response="hunter2")
    for sent in (result, vscode("UserPromptSubmit", prompt="FORBID")):
        stopped = reply(gate, "vscode", sent)
        assert stopped["continue"] is False
        assert "hunter2" not in str(stopped)


def test_cursor_gets_an_mcp_result_replaced(gate):
    output = json.dumps({"content": [{"type": "text", "text": "pw hunter2"}]})
    sent = cursor("postToolUse", tool_name="MCP:get", tool_input="{}", tool_output=output)
    new = {"content": [{"type": "text", "text": "pw [redacted]"}]}
    assert reply(gate, "cursor", sent) == {"updated_mcp_tool_output": new}


@pytest.mark.parametrize(
    ("path", "text", "permission"),
    [("/a", "fine", "allow"), ("/FORBID", "fine", "deny"), ("/a", "hunter2", "deny")],
)
def test_cursor_reads_a_file_only_if_its_path_and_text_pass(gate, path, text, permission):
    sent = cursor("beforeReadFile", file_path=path, content=text)
    assert reply(gate, "cursor", sent)["permission"] == permission


def test_cursors_prompt_is_checked_with_its_attachments(gate):
    for path, goes_on in [("/a", True), ("/FORBID", False)]:
        attachments = [{"type": "file", "file_path": path}]
        sent = cursor("beforeSubmitPrompt", prompt="hi", attachments=attachments)
        assert reply(gate, "claude-code", sent)["continue"] is goes_on


def test_an_unknown_event_needs_no_broker_unless_it_is_about_a_tool(rig):
    assert reply(rig, "claude-code", {"hook_event_name": "Notification", "session_id": "s"}) == {}
    assert reply(rig, "claude-code", cursor("workspaceOpen"))["continue"] is True
    assert run(rig, "cursor", cursor("beforeShellExecution", command="ls")).returncode == 2
    new_call = event("claude-code", hook_event_name="PreRemoteToolUse")
    assert run(rig, "claude-code", new_call).returncode == 2


PATCH = "*** Begin Patch\n*** Delete File: a\n*** End Patch"
TASK = {"workspaceFolder": "/w", "task": {"command": "echo a;", "args": ["ls", "b c"]}}
EDITS = {"replacements": [{"filePath": "a"}, {"filePath": "b"}, None]}


@pytest.mark.parametrize(
    ("host", "tool", "given", "kind", "gives"),
    [
        ("vscode", "create_file", {"filePath": "a", "content": ""}, "file_write", ["a"]),
        ("vscode", "multi_replace_string_in_file", EDITS, "file_write", ["a", "b"]),
        ("vscode", "create_directory", {"dirPath": "a"}, "file_write", ["a"]),
        ("vscode", "apply_patch", {"input": PATCH}, "file_write", ["a"]),
        ("vscode", "grep_search", {"query": "x", "includePattern": ".env"}, "file_read", [".env"]),
        ("vscode", "create_and_run_task", TASK, "shell", "echo a; ls 'b c'"),
        ("vscode", "send_to_terminal", {"id": "1", "command": "ls"}, "shell", "ls"),
        ("vscode", "mcp_files_write_file", {"path": "a"}, "file_write", ["a"]),
        ("copilot", "Write", {"path": "a", "file_text": ""}, "file_write", ["a"]),
        ("copilot", "Edit", PATCH, "file_write", ["a"]),
        ("copilot", "Edit", {"command": "view", "path": "a"}, "file_read", ["a"]),
        ("copilot", "Grep", {"pattern": "x", "paths": ["a", "b"]}, "file_read", ["a", "b"]),
        ("copilot", "write_bash", {"shellId": "0", "input": "ls{enter}"}, "shell", "ls\n"),
        ("copilot", "my-files-write_file", {"path": "a"}, "file_write", ["a"]),
        ("cursor", "Delete", {"file_path": "a"}, "file_write", ["a"]),
        (
            "cursor",
            "Glob",
            {"target_directory": "a", "glob_pattern": "b"},
            "file_read",
            ["a", "a/b"],
        ),
        ("cursor", "MCP:write_file", '{"path": "a"}', "file_write", ["a"]),
        ("opencode", "apply_patch", {"patchText": PATCH}, "file_write", ["a"]),
        ("opencode", "my_files_write_file", {"path": "a"}, "file_write", ["a"]),
    ],
)
def test_guards_get_each_tools_command_or_paths(host, tool, given, kind, gives):
    call = {"tool_name": tool, "tool_input": given}
    if host == "opencode":
        fields = {"hook_event_name": "call", "mcp_servers": ["my", "my.files"], **call}
    else:
        fields = EVENTS[host](**call)
    sent = parsed(host, fields)
    described = event_pb2.Tool()
    assert Tools({}).describe(sent.payload() | sent.agent.origin(fields), described) == kind
    assert (described.command or list(described.paths)) == gives
