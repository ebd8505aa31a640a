"""The commands here are data for a parser. Nothing runs them."""

import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookgate_broker.testing import Harness
from hookgate_guards import shell
from hookgate_guards._base.entry import Entry
from hookgate_guards._bash.reader import MAX_CHARACTERS, read
from hookgate_guards.shell.judge import Judge, Settings
from hookgate_guards.shell.rules import RULES
from rig import tool_call

HOME, PROJECT = "/home/me", "/home/me/app"
JUDGE = Judge(Settings(), HOME, PROJECT)


def judge(command, cwd=PROJECT):
    return JUDGE.verdict(read(command, cwd, HOME), cwd)


def labelled():
    groups = {}
    for line in Path(__file__).with_name("commands.txt").read_text("utf-8").splitlines():
        if line[1:-1] in (*RULES, "stop", "pass"):
            group = groups.setdefault(line[1:-1], [])
        elif line and not line.startswith("#"):
            group.append(line.replace("⏎", "\n"))
    return groups


def decide(payload, **table):
    harness = Harness(
        shell.build(Entry("shell")), config={"plugins": {"shell": {"settings": table}}}
    )
    decision = harness.emit("before_tool_call", payload)
    assert decision.failure is None
    return decision


def outcome(command, **table):
    return decide(tool_call(command=command), **table).outcome


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_stops_its_commands(rule):
    verdicts = {command: judge(command) for command in labelled()[rule]}
    assert {c: v for c, v in verdicts.items() if not v or f"[{rule}]" not in v.reason} == {}
    assert {verdict.kind for verdict in verdicts.values()} == {RULES[rule].verdict}


def test_other_dangerous_commands_are_stopped():
    assert [command for command in labelled()["stop"] if not judge(command)] == []


def test_ordinary_commands_pass():
    assert {command: v for command in labelled()["pass"] if (v := judge(command))} == {}


def test_the_reference_cases_hold_when_the_host_names_no_directory():
    harness = Harness(shell.build(Entry("shell")))
    for line in Path(__file__).with_name("shell.jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        decision = harness.emit("before_tool_call", tool_call(command=case["command"]))
        assert (decision.proceed, decision.failure) == (case["expect"] == "pass", None), case


WRAPS = [
    lambda c: f"sh -c {shlex.quote(c)}",
    lambda c: f"eval {shlex.quote(c)}",
    lambda c: f"echo $( {c} )",
    lambda c: f"true && {{ {c}; }} 2>&1 | cat",
    lambda c: f"printf %s {shlex.quote(c)} | timeout 5 bash",
    lambda c: f"for i in 1; do {c}; done",
    lambda c: f"ssh host {shlex.quote(c)}",
]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(WRAPS), max_size=4), st.permutations(["-r", "-f", "TARGET"]))
def test_wrapping_and_the_order_of_arguments_never_change_the_verdict(wraps, words):
    command = " ".join(["rm", *words])
    for wrap in wraps:
        command = wrap(command)
    assert judge(command.replace("TARGET", "/")).kind == "block"
    assert judge(command.replace("TARGET", "node_modules")) is None


@settings(max_examples=150)
@given(st.data())
def test_no_mix_of_words_crashes_the_reader(data):
    lines = [line for group in labelled().values() for line in group]
    first, second = (data.draw(st.sampled_from(lines)).split(" ") for _ in range(2))
    cut = data.draw(st.integers(0, len(first)))
    verdict = judge(" ".join(first[:cut] + second[data.draw(st.integers(0, len(second))) :]))
    assert verdict is None or verdict.reason.isprintable()


@pytest.mark.parametrize(
    "command",
    [
        "echo " + "$(" * 2000 + "rm -rf /" + ")" * 2000,
        "eval " * 500 + "rm -rf /",
        "env " * 20_000 + "rm -rf /",
        "echo " + "{a,b}" * 40 + "; rm -rf /",
        "x=a; " + "x=$x$x; " * 60 + "rm -rf /",
        "for a in {a..z}; do " * 8 + "ls; " + "done; " * 8 + "rm -rf /",
        "#" * MAX_CHARACTERS + "\nrm -rf /",
    ],
    ids=["nesting", "eval", "wrappers", "braces", "doubling", "loops", "length"],
)
def test_a_command_too_big_to_follow_is_never_a_pass(command):
    assert judge(command).reason.endswith(("[unreadable]", "[wipe]"))


def test_a_long_heredoc_is_read_to_its_end():
    heredoc = "cat > a.txt <<'END'\n" + "some text\n" * 20_000 + "END\n"
    assert judge(heredoc) is None
    assert judge(heredoc + "rm -rf /").kind == "block"


def test_a_bom_and_crlf_hide_nothing():
    assert judge("\ufeffrm -rf /\r\nls\r\n").kind == "block"


@pytest.mark.parametrize("start", ["echo a\r#; ", "echo \\\r\n"])
def test_a_carriage_return_is_a_letter_as_in_bash(start):
    assert judge(start + "rm -rf /").kind == "block"


def test_a_reason_names_the_part_and_leaves_other_arguments_out():
    reason = judge("curl -H 'Token: hunter2' x; rm -rf build /etc").reason
    assert "'rm -rf build /etc'" in reason
    assert "hunter2" not in reason + judge("sudo login hunter2").reason


def test_a_call_without_a_readable_command_asks():
    assert decide(tool_call(command={"a": 1})).outcome == "ask"


def test_a_call_may_empty_its_own_subdirectory_but_not_the_sessions():
    context = {"context": {"cwd": "/srv/x/app"}}
    assert decide(tool_call(command="rm -rf *", workdir="build") | context).proceed
    assert decide(tool_call(command="rm -rf ..", workdir="build") | context).outcome == "block"


PRECIOUS = ["/", "/home", "/home/other", "/etc", "/etc/ssh", "/private/etc/ssh", "/boot/grub"]
PRECIOUS += ["/usr/bin", "/usr/local", "/usr/lib/systemd", "/var/lib", "/var/lib/postgresql/15"]
PRECIOUS += [HOME, f"{HOME}/.ssh", f"{HOME}/.config", f"{HOME}/Documents", "/c:/windows/system32"]
PRECIOUS += [f"{HOME}/Library/Keychains", f"{HOME}/Library/CloudStorage", f"{HOME}/.password-store"]
PRECIOUS += ["/home/other/Documents", "/mnt/c/Users/me/Documents", "/c:/Users/me/.ssh", "/mnt/d"]
PRECIOUS += ["/run/systemd", "/var/run/docker", "/run/media/me", "/usr/local/var/postgres"]
PRECIOUS += ["/c/Program Files/Git", "/mnt/c/Users/me", f"{HOME}/documents"]


@pytest.mark.parametrize("cwd", PRECIOUS)
def test_working_in_a_precious_directory_does_not_make_it_disposable(cwd):
    assert judge("rm -rf *", cwd).kind == "block"
    for command in ("rm -rf etc", "rm -rf ./main/*", "find . -name '*.conf' -delete"):
        assert judge(command, cwd), command
    assert judge("ls -l > /tmp/list; rm -rf /tmp/list", cwd) is None


@pytest.mark.parametrize(
    "cwd",
    [
        "/app", "/usr/src", "/usr/local/src/x", "/var/www", "/opt/x", "/tmp/x", "/home/other/app",
        "/usr/share/nginx/html", "/var/lib/jenkins/workspace/x", f"{HOME}/Documents/app",
        f"{HOME}/.config/nvim", "/dev/shm/x", "/Applications/MAMP/htdocs/x", "/mnt/c/dev/app",
        "/c/dev/app", "/c:/dev/app", "/c:/dev", "/mnt/d/lib/app", "/d:/home/app",
        "/mnt/c/Users/me/Documents/app", "/var/lib/myapp/src", "/System/Volumes/Data/Users/me/app",
        f"{HOME}/Library/Mobile Documents/com~apple~CloudDocs/app", f"{HOME}/library",
        f"{HOME}/Library/CloudStorage/Dropbox/app", "/run/media/me/disk",
    ],
)  # fmt: skip
def test_a_project_may_lie_among_the_systems_directories(cwd):
    assert judge("rm -rf lib; echo a > b", cwd) is None


@pytest.mark.parametrize(
    ("cwd", "command"), [("/", "rm -rf etc"), ("/usr/bin", "rm env"), ("~", "rm -rf *")]
)
def test_a_workdir_that_codex_sends_as_the_sessions_excuses_nothing(cwd, command):
    assert decide(tool_call(command=command) | {"context": {"cwd": cwd}}).outcome == "block"


def test_only_the_folders_of_windows_are_the_systems_on_a_drive():
    context = {"context": {"cwd": "C:\\dev\\app"}}
    assert decide(tool_call(command="rm -rf build; echo a > ../other/b") | context).proceed
    for path in ("/mnt/c", "/c/*", "/c/Win*", "/mnt/c/Windows/System32", "/c/Users"):
        assert decide(tool_call(command=f"rm -rf {path}") | context).outcome == "block", path


def test_a_powershell_tool_is_read_as_powershell():
    assert decide(tool_call("PowerShell", command="if ($a) { dir C:\\ }")).proceed
    assert decide(tool_call("PowerShell", command="if ($a) { ri -r C:\\ }")).outcome == "block"


def test_settings_change_a_verdict_and_turn_a_rule_off():
    verdicts = {"sudo": "off", "force-push": "off", "force-push-protected": "block"}
    assert outcome("sudo ls", verdicts=verdicts) == "pass"
    assert outcome("sudo rm -rf /", verdicts=verdicts) == "block"
    assert outcome("git push -f origin main", verdicts=verdicts) == "block"
    assert outcome("git push -f origin fix/flat-master05", verdicts=verdicts) == "pass"


def test_settings_add_rules_and_places():
    rules = [{"command": "npm publish !--dry-run", "reason": "CI publishes."}]
    assert "CI publishes." in decide(tool_call(command="env npm publish"), rules=rules).reason
    assert outcome("npm publish --dry-run", rules=rules) == "pass"
    assert outcome("rm /data/x/a", protected=["/data/x"]) == "block"
    assert outcome("rm -rf /data/x/a", disposable=["/data/x"]) == "pass"


def test_an_allowed_command_excuses_nothing_else():
    allow = ["sudo apt-get install ...", "sudo sh ..."]
    assert outcome("sudo apt-get install -y jq", allow=allow) == "pass"
    assert outcome("sudo apt-get install jq; sudo ls", allow=allow) == "ask"
    assert outcome("sudo sh -c 'rm -rf /'", allow=allow) == "block"
