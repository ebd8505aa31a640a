"""hookgate import claude-code"""

import json
import tomllib

from hookgate_guards.hook_script.script import HOOKS
from hookgate_hosts.agents import claude_code
from hookgate_hosts.install import claude_import
from rig import tool_call


def hooks(*handlers, **group):
    return [{"hooks": [{"type": "command", **handler} for handler in handlers], **group}]


def test_it_imports_the_events_that_the_plugin_runs():
    events = claude_code.HOST.events
    assert {name: events[name].hook for name in claude_import.EVENTS} == HOOKS


def test_a_projects_hook_guards_another_hosts_shell(rig):
    script = rig.write("my 项目/.claude/no-push.sh", "! grep -q push || { echo no >&2; exit 2; }")
    line = 'sh "$CLAUDE_PROJECT_DIR"/.claude/no-push.sh # \u202e\x1b'
    settings = {"hooks": {"PreToolUse": hooks({"command": line, "timeout": 9}, matcher="Bash")}}
    path = script.with_name("settings.json")
    path.write_text("\ufeff" + json.dumps(settings, indent=2), newline="\r\n")
    printed = rig.cli("import", "claude-code", "--settings", path).stdout
    assert "\u202e" not in printed
    assert tomllib.loads(printed)["plugins"]["no-push"]["settings"]["command"][-1] == line

    rig.serve(printed)
    push = tool_call("run_shell_command", command="git push")
    for cwd, reason in (path.parent.parent, "no"), (rig.dir, ""):
        context = {"context": {"host": "gemini", "cwd": str(cwd)}}
        assert rig.client().emit("before_tool_call", push | context).reason == reason


def test_it_names_what_it_leaves_out_and_takes_no_name_twice(rig):
    rig.write("hookgate.toml", '[plugins.stop]\nbuiltin = "shell"')
    settings = {
        "PreToolUse": hooks(
            {"command": "/bin/hookgate-hook claude-code"},
            {"command": "true", "if": "Bash(git *)"},
            {"type": "prompt", "prompt": "Is it safe?"},
        ),
        "Notification": hooks({"command": "true"}),
        "Stop": hooks({"command": "make", "args": ["test"], "timeout": 90}, matcher="ignored"),
    }
    rig.write(".claude/settings.json", json.dumps({"hooks": settings}))
    result = rig.cli("import", "claude-code")
    assert tomllib.loads(result.stdout)["plugins"] == {
        "stop_2": {
            "builtin": "hook_script",
            "hooks": ["before_stop"],
            "timeout": 90,
            "settings": {"event": "Stop", "command": ["make", "test"]},
        }
    }
    assert result.stderr.count("is left out") == 3
    assert "raise broker.event_timeout" in result.stderr


def test_a_wrong_file_is_refused_with_the_place(rig):
    path = rig.write("settings.json", json.dumps({"hooks": {"Stop": [{"command": "true"}]}}))
    result = rig.cli("import", "claude-code", "--settings", path)
    assert (result.returncode, result.stdout) == (2, "")
    assert "hooks.Stop: Object missing required field `hooks`" in result.stderr
