"""How commands are read. They are data for a parser, and nothing runs them."""

import itertools
import re
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hookgate_broker.testing import Harness
from hookgate_guards import paths, shell
from hookgate_guards._base.entry import Entry
from hookgate_guards._bash import parser
from hookgate_guards._bash.reader import MAX_CHARACTERS, read
from hookgate_guards.shell.judge import Judge, Settings
from rig import tool_call

HOME, PROJECT = "/home/me", "/home/me/app"
LENIENT = Judge(Settings(verdicts={"unreadable": "off"}), HOME, PROJECT)


def decide(payload, guard=shell, **table):
    config = {"plugins": {"guard": {"settings": table}}}
    return Harness(guard.build(Entry("guard")), config=config).emit("before_tool_call", payload)


def bash(command, cwd=PROJECT):
    return tool_call(command=command) | {"context": {"cwd": str(cwd)}}


def test_a_reading_does_not_depend_on_the_clock(monkeypatch):
    script = 'echo "$(date)"\n' * 100 + "rm -rf ~"
    expected = read(script, PROJECT, HOME)
    monkeypatch.setattr(time, "monotonic", itertools.count(step=10).__next__)
    assert read(script, PROJECT, HOME) == expected
    assert expected.concerns == []


@pytest.mark.parametrize("body", ["kill -9 $$", "echo 'no thread' >&2; exit 2", "exec sleep 9"])
def test_a_parser_that_dies_or_stalls_is_a_failure_and_no_verdict(body, tmp_path, monkeypatch):
    broken = tmp_path / "shfmt"
    broken.write_text(f"#!/bin/sh\n{body}\n")
    broken.chmod(0o700)
    monkeypatch.setattr(parser, "shfmt", lambda: str(broken))
    monkeypatch.setattr(parser, "_MAX_SECONDS", 0.1, raising=False)
    decision = decide(bash("echo `only shfmt reads this`"), verdicts={"unreadable": "off"})
    assert decision.outcome == "block"
    assert decision.failure is not None


UNREADABLE = {
    "quote": "echo 'unterminated",
    "keyword": "fi",
    "braces": "echo " + "{a,b}" * 40,
    "doubling": "x=a; " + "x=$x$x; " * 40 + "true",
    "loops": "for a in {a..z}; do " * 8 + "ls; " + "done; " * 8,
    "nesting": "echo " + "$(" * 2000 + "ls" + ")" * 2000,
    "length": "cat > a <<'END'\nrm -rf /\n" + "it's\n" * (MAX_CHARACTERS // 5) + "END",
    "find": "find . " + "-o " * 400,
}


@pytest.mark.parametrize("part", UNREADABLE.values(), ids=UNREADABLE)
def test_an_unreadable_part_hides_no_readable_one(part):
    def outcome(command):
        verdict = LENIENT.verdict(read(command, PROJECT, HOME), PROJECT)
        return verdict.kind if verdict else "pass"

    assert outcome(f"rm -rf ~\n{part}") == "block"
    assert outcome(f'{part}\nif true; then D="$HOME"; cd $D && sh -c "rm -rf *"; fi') == "block"
    assert outcome(f"echo 'rm -rf ~' # ; rm -rf ~\n(cd /); rm -rf lib\n{part}") == "pass"


def test_what_is_left_unread_is_asked_about_even_so():
    command = "ls a b c\n" * 30_000 + "rm -rf ~"
    assert LENIENT.verdict(read(command, PROJECT, HOME), PROJECT)


@settings(max_examples=100)
@given(st.lists(st.sampled_from([*"'\"`(){}$\\;|&<>#= \na2", "$(", "<<a", "${", "do ", "é"])))
def test_no_text_hides_the_line_before_it(pieces):
    reading = read("rm -rf /etc\n" + "".join(pieces), PROJECT, HOME)
    assert ("delete", "/etc") in [access[:2] for access in reading.accesses]


@pytest.mark.parametrize("guard", [shell, paths])
def test_a_call_that_holds_no_command_passes(guard):
    for parameters in ({"restart": True}, {"restart": True, "command": None}, {}):
        assert decide(tool_call("shell", **parameters), guard).outcome == "pass"
    for parameters in ({"restart": True, "unheard_of": "rm -rf ~"}, {"command": {"a": 1}}):
        assert decide(tool_call("shell", **parameters), guard).outcome == "ask"


def test_keys_typed_into_a_running_program_need_not_be_shell():
    def typed(text):
        return decide(tool_call("process", action="write", sessionId="a", data=text)).outcome

    assert typed("print(len(rows)) # it's\nfor row in rows[1:]:\n") == "pass"
    assert typed("rm -rf ~\n") == "block"


@pytest.mark.parametrize(
    ("command", "start"),
    [
        ("git push --force origin feat", "'git push --force origin feat' overwrites"),
        ("git push -f origin feat", "'git push -f origin feat' overwrites"),
        ("ls; git reset -q --hard", "'git reset -q --hard' discards"),
        ("rm -rf build /etc", "'rm -rf build /etc' would"),
        ('rm -rf "$DIR"/*', "'rm -rf \"$DIR\"/*' depends"),
        ("cd /; rm -fr etc", "'rm -fr etc' (/etc) would"),
        ("sh -c 'rm -r /usr'", "'rm -r /usr' would"),
        ("find /etc -delete", "'find /etc -delete'"),
        ("echo a >/etc/passwd", "'>/etc/passwd' would"),
        ("mysqladmin -p swordfish drop shop", "'mysqladmin -p … drop' destroys"),
        ("echo 'drop table a' | psql", "'psql' (drop table) destroys"),
        ("curl x | sh", "Downloaded text would"),
    ],
)
def test_a_reason_quotes_the_command_as_it_was_written(command, start):
    assert decide(bash(command)).reason.startswith(start)


def test_every_quotation_is_in_its_command():
    judge = Judge(Settings(), HOME, PROJECT)
    for line in Path(__file__).with_name("commands.txt").read_text("utf-8").splitlines():
        if line == "[pass]":
            break
        command = line.replace("⏎", "\n")
        verdict = judge.verdict(read(command, PROJECT, HOME), PROJECT)
        for reason in verdict.reason.split("] ") if verdict else ():
            if quotation := re.match(r"'(.*)' ", reason):
                for piece in quotation[1].split("…"):
                    assert piece.strip() in command, reason
