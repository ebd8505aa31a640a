import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookgate.v1 import event_pb2
from hookgate_hosts.tools.describe import Tool, Tools
from rig import tool_call


def describe(name, parameters, configured=None):
    tool = event_pb2.Tool()
    payload = {"toolName": name, "parameters": parameters, "context": {"cwd": "/project"}}
    assert Tools(configured or {}).describe(payload, tool) == tool.kind
    return tool


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("Bash", {"command": "ls -l"}),
        ("Monitor", {"command": "ls -l", "ws": {}}),
        ("PowerShell", {"command": "ls -l"}),
        ("run_shell_command", {"command": "ls -l", "args": ["--decoy"]}),
        ("exec", {"command": "ls -l", "cmd": "ls -l"}),
        ("exec_command", {"cmd": "ls -l"}),
        ("shell", {"command": ["ls", "-l"]}),
        ("mcp__box__run_command", {"command": "ls -l"}),
    ],
)
def test_every_shell_tool_gives_its_command(name, parameters):
    tool = describe(name, parameters)
    assert (tool.kind, tool.command, tool.cwd) == ("shell", "ls -l", "/project")


@pytest.mark.parametrize(
    "parameters",
    [{}, {"command": 1}, {"command": ["ls", 1]}, {"command": "cat <<X", "cmd": "sudo ls"}],
)
def test_an_unclear_command_is_unreadable(parameters):
    assert not describe("exec", parameters).HasField("command")


@pytest.mark.parametrize(
    ("name", "parameters", "command"),
    [
        ("process", {"data": "ls\rsudo ls\n"}, "ls\nsudo ls\n"),
        ("process", {"text": "sudo ls", "keys": []}, "sudo ls"),
        ("process", {"literal": "su", "keys": ["do", "Space", " ls", "Enter"]}, "sudo ls\n"),
        ("process", {"keys": ["C-c", "sudo ls"]}, "\nsudo ls"),
        ("terminal", {"data": "sudo ls", "command": "ls"}, "sudo ls"),
        ("process", {"hex": ["6c", "73"]}, None),
        ("process", {"data": "cat <<X\n", "text": "sudo ls"}, None),
        ("process", {"data": "#", "keys": ["sudo ls"]}, None),
        ("process", {"keys": "ls"}, None),
        ("process", {"data": 1}, None),
    ],
)
def test_text_typed_into_a_running_command_is_a_command(name, parameters, command):
    tool = describe(name, {"sessionId": "s"} | parameters)
    assert (tool.kind, tool.command if tool.HasField("command") else None) == ("shell", command)


def test_separate_arguments_are_part_of_the_command():
    tool = describe("mcp__box__exec", {"command": "rm", "args": ["-rf", "a b"]})
    assert tool.command == "rm\nrm -rf 'a b'"


@given(st.lists(st.text()))
def test_a_list_of_words_reads_back_as_those_words(words):
    assert shlex.split(describe("shell", {"command": words}).command) == words


@pytest.mark.parametrize(
    ("name", "parameters", "cwd"),
    [
        ("run_shell_command", {"dir_path": "src", "workdir": "/tmp"}, "/project/src"),
        ("run_shell_command", {"workdir": "/tmp"}, "/project"),
        ("Bash", {"cwd": "/tmp"}, "/project"),
        ("exec", {"workdir": "~/x"}, "~/x"),
        ("shell", {"cwd": "/etc"}, "/etc"),
    ],
)
def test_only_the_parameter_that_a_tool_reads_moves_its_directory(name, parameters, cwd):
    assert describe(name, {"command": "ls"} | parameters).cwd == cwd


@pytest.mark.parametrize(
    ("name", "parameters", "kind", "paths"),
    [
        ("Read", {"file_path": "/a"}, "file_read", ["/a"]),
        ("LSP", {"filePath": "a"}, "file_read", ["a"]),
        ("Grep", {"pattern": "x", "path": "/a", "glob": ".env"}, "file_read", ["/a", "/a/.env"]),
        ("Glob", {"pattern": "~/.ssh/*"}, "file_read", ["~/.ssh/*"]),
        ("grep_search", {"pattern": "x", "include_pattern": ".env"}, "file_read", [".env"]),
        ("read_many_files", {"include": ["a", "b"]}, "file_read", ["a", "b"]),
        ("NotebookEdit", {"notebook_path": "a"}, "file_write", ["a"]),
        ("write", {"path": "a", "file_path": "b"}, "file_write", ["b", "a"]),
        ("mcp__fs__move_file", {"source": "a", "destination": "b"}, "file_write", ["a", "b"]),
        ("mcp__fs__read_multiple_files", {"paths": ["a", "b"]}, "file_read", ["a", "b"]),
        ("mcp__web__fetch", {"url": "x"}, "fetch", []),
        ("Monitor", {"ws": {"url": "x"}}, "fetch", []),
        ("mcp__db__exec", {"sql": "select 1"}, "mcp", []),
        ("mcp__git__create_issue", {"path": "a"}, "mcp", []),
        ("mcp_git_status", {}, "mcp", []),
        ("docs__search", {"query": "a"}, "mcp", []),
        ("files__write_file", {"path": "a"}, "file_write", ["a"]),
        ("__call__", {}, "other", []),
        ("write_file", {"filename": "a"}, "file_write", ["a"]),
        ("move_file", {"source_path": "a", "destination_path": "b"}, "file_write", ["a", "b"]),
        ("file_delete", {"file_path": "a"}, "file_write", ["a"]),
        ("pdf", {"pdfs": ["a"]}, "file_read", ["a"]),
        ("browser", {"action": "open"}, "fetch", []),
        ("process", {"action": "poll", "sessionId": "s", "data": ""}, "other", []),
        ("process", {"data": "a user's own tool"}, "other", []),
        ("code_execution", {"task": "Sum these"}, "other", []),
        ("code_mode_exec", {"command": "1 + 1"}, "other", []),
        ("tool_call", {"id": "exec", "args": {}}, "other", []),
        ("get_weather", {"path": "a"}, "other", []),
    ],
)
def test_kinds_and_paths(name, parameters, kind, paths):
    tool = describe(name, parameters)
    assert (tool.kind, list(tool.paths)) == (kind, paths)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("%2Eenv", ".env"),
        (".e\0nv", ".env"),
        ("a%2Fb/../%252Eenv", ".env"),
        ("@.env", ".env"),
        ("@/.env", ".env"),
        ("@/etc/hosts", "/etc/hosts"),
        ("file:///etc/h%6Fsts", "/etc/hosts"),
        ("@file://localhost/etc/hosts?x", "/etc/hosts"),
        (".env</arg_value>>", ".env"),
    ],
)
def test_a_path_that_a_host_respells_is_given_both_ways(written, meant):
    paths = describe("write_file", {"file_path": written}).paths
    assert paths[0] == written
    assert meant in paths


@given(
    st.sampled_from(["command", "input", "patch"]),
    st.sampled_from(["Add File", "Update File", "Delete File", "Move to"]),
    st.text(" \t\r\x0b\x0c\x85\xa0\u2003\u2028\u3000\ufeff", max_size=3),
    st.sampled_from(["\n", "\r\n"]),
)
def test_no_white_space_hides_a_patched_file(key, action, space, newline):
    lines = ["*** Begin Patch", f"{space}*** {action}: a b/é{space}", "+*** Add File: text", "***"]
    tool = describe("apply_patch", {key: newline.join(lines)})
    assert (tool.kind, list(tool.paths)) == ("file_write", ["a b/é"])
    assert not tool.HasField("command")


def test_the_config_comes_before_the_built_in_names():
    configured = {
        "mcp__wiki__*": Tool("mcp"),
        "run": Tool("shell", ("script",)),
        "Ba*": Tool("other"),
    }
    assert describe("mcp__wiki__write_file", {"path": "a"}, configured).kind == "mcp"
    assert describe("run", {"script": "ls"}, configured).command == "ls"
    assert describe("Bash", {"command": "ls"}, configured).kind == "other"


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("terminal", {"commands": "rm -rf ~"}),
        ("terminal", {"commands": ["rm -rf ~"]}),
        ("terminal", {"command": "rm -rf ~"}),
        ("shell", {"commands": ["rm -rf ~"]}),
        ("execute", {"command": "rm -rf ~"}),
        ("run_shell", {"command": "rm -rf ~"}),
        ("mcp__shell__execute", {"command": "rm -rf ~"}),
        ("mcp_ssh_remote", {"cmd": "rm -rf ~"}),
        ("runInTerminal", {"CommandLine": "rm -rf ~"}),
        ("execute_bash", {"script": "rm -rf ~"}),
        ("mcp__code-runner__run", {"command": "rm -rf ~"}),
        ("sandbox", {"command": "rm -rf ~"}),
        ("sandbox", {"command": ["rm", "-rf", "~"]}),
    ],
)
def test_a_tool_that_evidently_takes_a_command_line_is_a_shell(name, parameters):
    tool = describe(name, parameters)
    assert (tool.kind, shlex.split(tool.command)) == ("shell", ["rm", "-rf", "~"])


def test_each_of_several_commands_is_a_line():
    assert describe("terminal", {"commands": ["cd a", "ls -l"]}).command == "cd a\nls -l"
    assert describe("execute", {"command": "select 1; rm -rf ~"}).kind == "shell"
    assert describe("run", {"command": "./anything"}).kind == "shell"


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("execute", {"query": "SELECT count(*) FROM t"}),
        ("execute", {"command": "SELECT count(*) FROM t"}),
        ("mcp__postgres__execute", {"command": "VACUUM (FULL)"}),
        ("mcp__redis__run", {"command": "SHUTDOWN"}),
        ("mongo_shell", {"command": "db.users.find()"}),
        ("python_shell", {"code": "print(1)"}),
        ("execute", {"code": "print(1)"}),
        ("str_replace_editor", {"command": "view", "path": "a"}),
        ("memory", {"command": "delete", "path": "/memories/a"}),
        ("send_command", {"command": "reboot"}),
        ("explain_shell_command", {"command": "rm -rf ~"}),
        ("mcp__shell__list_sessions", {}),
        ("book_terminal", {"terminal": "B"}),
        ("run_report", {"command": {"kind": "sales"}}),
    ],
)
def test_a_tool_that_only_resembles_a_shell_is_none(name, parameters):
    assert describe(name, parameters).kind in ("mcp", "other")


def test_the_latest_names_of_no_known_kind_are_remembered():
    tools = Tools({"named": Tool("other")})
    for name in [*map(str, range(500)), "x" * 999, "Read", "named", "mcp__a__b", "499"]:
        tools.describe({"toolName": name, "parameters": {}}, event_pb2.Tool())
    assert len(tools.unknown) == 100
    assert {"499", "mcp__a__b", "x" * 128} < set(tools.unknown)
    assert {"0", "Read", "named"}.isdisjoint(tools.unknown)


def test_status_lists_tools_of_no_known_kind_as_inert_text(rig):
    rig.serve("")
    odd = "[red]wipe\x1b[2J\ud83d"
    for name in ("Bash", odd, "mcp__crm__lookup", "hookgate_doctor"):
        rig.client().emit("before_tool_call", tool_call(name))
    assert rig.status()["unknown_tools"] == ["[red]wipe\x1b[2J?", "mcp__crm__lookup"]
    assert "[red]wipe\\x1b[2J?, mcp__crm__lookup" in rig.cli("status").stdout


def from_host(host, name, parameters, **context):
    tool = event_pb2.Tool()
    context = {"host": host, "cwd": "/project", **context}
    Tools({}).describe({"toolName": name, "parameters": parameters, "context": context}, tool)
    return tool


@pytest.mark.parametrize(
    ("host", "name", "cwd"),
    [
        ("python", "exec", "/etc"),
        ("langchain", "Bash", "/etc"),
        ("pydantic-ai", "run_shell_command", "/etc"),
        ("openclaw", "exec", "/project"),
        ("claude-code", "Bash", "/project"),
        ("some-other-agent", "exec", "/project"),
        (["not", "text"], "exec", "/project"),
    ],
)
def test_a_hosts_rule_for_a_tool_is_not_applied_to_another_hosts_namesake(host, name, cwd):
    tool = from_host(host, name, {"command": "cat shadow", "cwd": "/etc"})
    assert (tool.kind, tool.cwd) == ("shell", cwd)


def test_the_project_stays_when_the_directory_moves():
    moved = from_host("claude-code", "Bash", {"command": "ls"}, cwd="/a/b", projectDir="/a")
    assert (moved.cwd, moved.project) == ("/a/b", "/a")
    named = from_host("gemini", "run_shell_command", {"command": "ls", "dir_path": "b"})
    assert (named.cwd, named.project) == ("/project/b", "/project")


A, B = "https://a.example/x", "http://b.example"


@pytest.mark.parametrize(
    ("name", "parameters", "urls"),
    [
        ("WebFetch", {"url": A, "prompt": f"compare it with {B}"}, [A]),
        ("web_fetch", {"prompt": f"compare {A}\ufeff{B} and {A}"}, [A, B]),
        ("browser", {"action": "open", "targetUrl": A, "request": {"url": B}}, [A, B]),
        ("Monitor", {"ws": {"url": "wss://a.example"}}, ["wss://a.example"]),
        ("mcp__web__fetch", {"url": [A, 5, B]}, [A, B]),
        ("crawl", {"start": A, "url": B}, [A]),
        ("WebSearch", {"query": A}, []),
        ("Write", {"file_path": "a", "url": A}, []),
    ],
)
def test_a_fetch_tool_names_its_addresses(name, parameters, urls):
    assert describe(name, parameters, {"crawl": Tool("fetch", ("start",))}).urls == urls


GEMINI = "<untrusted_context>\nOutput: {}\nProcess Group PGID: 20128\n</untrusted_context>"


@pytest.mark.parametrize(
    ("host", "name", "fields", "failed"),
    [
        ("claude-code", "Bash", {"result": "Exit code 1", "error": "Exit code 1"}, True),
        ("claude-code", "Bash", {"result": {"stdout": "Exit Code: 1"}, "error": None}, False),
        ("gemini", "run_shell_command", {"result": GEMINI.format("bad\nExit Code: 1")}, True),
        ("gemini", "run_shell_command", {"result": GEMINI.format("a\nExit Code: 1\nb")}, False),
        ("copilot", "bash", {"result": "bad\n<shellId: 1 completed with exit code 1>"}, True),
        ("copilot", "bash", {"result": "<shellId: 0 completed with exit code 0>"}, False),
        ("openclaw", "exec", {"result": {"details": {"exitCode": 2}}}, True),
        ("python", "bash", {"result": {"returncode": 0}}, False),
        ("python", "job_status", {"result": {"exit_code": 1}}, False),
        ([], "mcp__db__query", {"result": {"isError": True}}, True),
        ([], "Bash", {"result": "ok"}, False),
    ],
)
def test_failure_means_the_same_on_every_host(host, name, fields, failed):
    tool = event_pb2.Tool()
    call = tool_call(name) if name == "job_status" else tool_call(name, command="ls")
    Tools({}).describe(call | fields | {"context": {"host": host}}, tool)
    assert tool.failed is failed
