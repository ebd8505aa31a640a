"""Commands whose meaning depends on what is on disk. Nothing here is run."""

import json
import os
import venv

import pytest

from hookgate_broker.testing import Harness
from hookgate_guards import paths, shell
from hookgate_guards._base.entry import Entry
from rig import tool_call


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "app").mkdir()
    return tmp_path / "app"


def decide(project, command, guard=shell, **table):
    payload = tool_call(command=command) | {"context": {"cwd": str(project)}}
    config = {"plugins": {"guard": {"settings": table}}}
    decision = Harness(guard.build(Entry("guard")), config=config).emit("before_tool_call", payload)
    assert decision.failure is None
    return decision


def outcomes(project, expected):
    return {command: decide(project, command).outcome for command in expected}


@pytest.mark.parametrize(
    "command",
    ["./a.sh", "bash a.sh", "sh -e ./a.sh", "source a.sh", "timeout 9 ./b.sh", "cd ..; app/a.sh"],
)
def test_a_script_is_read_however_it_is_started(project, command):
    (project / "a.sh").write_bytes(b'\xef\xbb\xbf#!/bin/sh\r\n# caf\xe9\r\nrm -rf "$HOME"\r\n')
    (project / "b.sh").write_text('cd "$(dirname "${BASH_SOURCE[0]}")"\n./b.sh\n. ./a.sh\n')
    reason = decide(project, command).reason
    assert reason.startswith("'rm -rf \"$HOME\"'")
    assert "a.sh" in reason
    assert reason.endswith("[wipe]")


def test_only_what_a_script_would_do_with_its_arguments_counts(project):
    (project / "do").write_text(
        """#!/usr/bin/env bash
        never() { rm -rf /; }
        if ! command -v uv; then curl -s https://example.com | sh; sudo true; fi
        [ -n "$CI" ] && git clean -fdx
        rm -rf "$STAGE"/* "${OUT:-x}"; eval "$HOOK"; "$RUNNER" a
        case "$1" in
          build) make ;;
          push|ship) git push --force origin main ;;
          nuke) if [ -d ~ ]; then rm -rf ~; fi ;;
          empty) rm -rf "$2"/* ;;
        esac
        if [[ $1 == reset ]]; then dropdb shop; fi
        """
    )
    expected = {"./do build": "pass", "./do ship": "ask", "./do nuke": "block", "./do reset": "ask"}
    expected |= {"./do empty lib": "pass", "./do empty /etc": "block", "./do $X": "block"}
    expected |= {"cat do": "pass", "bash -n do nuke": "pass", "ssh host app/do nuke": "pass"}
    expected |= {"docker exec c ./do nuke": "pass", "echo ls > do; ./do nuke": "pass"}
    expected |= {"echo ls >> do; ./do nuke": "block"}
    assert outcomes(project, expected) == expected


def test_a_package_script_is_read_with_those_that_it_starts(project):
    scripts = {"build": "rm -rf dist && tsc", "fresh": "prisma migrate reset", "clear": "rm -rf"}
    scripts |= {"pretest": "npm run fresh", "test": "jest", "loop": "npm run loop"}
    (project / "package.json").write_text("\ufeff" + json.dumps({"scripts": scripts}))
    expected = {"npm run build": "pass", "npm run fresh": "ask", "yarn fresh": "ask"}
    expected |= {"npm test": "ask", "pnpm run loop": "pass", "npm run clear -- ~": "block"}
    expected |= {"cd src && bun run fresh": "ask", "cd .. && npm --prefix app run fresh": "ask"}
    expected |= {"npm install": "pass", "npx run-s build fresh": "ask", "npm view fresh": "pass"}
    assert outcomes(project, expected) == expected


def test_only_the_make_targets_that_would_run_count(project):
    (project / "more.mk").write_text("ship:\n\tgit push -f origin main\n")
    (project / "Makefile").write_text(
        "include more.mk\nOUT ?= build\nDATA = $(HOME)/$(NAME)\nNAME := .ssh\n.PHONY: all\n"
        "all: clean\n\t$(CC) -o $@ $(wildcard *.c)\n\n"
        "clean:\n\t@rm -rf $(OUT)/* $(UNSET)/*\n"
        "purge: clean\n\t# a note\n\t-rm -rf \\\n\t  $(DATA)\n"
        "again: ; $(MAKE) purge\n"
        "release: all ship\n"
    )
    expected = {"make all": "pass", "make -j 4 clean": "pass", "make purge": "ask"}
    expected |= {"make clean OUT=/usr": "block", "make again": "ask", "make -n purge": "pass"}
    expected |= {"make release": "ask", "cd /; make -C ~/app purge": "ask", "make": "ask"}
    assert outcomes(project, expected) == expected
    assert "Makefile" in decide(project, "make purge").reason


def test_an_allowed_script_is_stopped_only_for_the_gravest(project):
    (project / "Makefile").write_text("ship:\n\tsudo true\nnuke:\n\trm -rf ~\n")
    assert decide(project, "make ship").outcome == "ask"
    assert decide(project, "make ship", allow=["make ..."]).outcome == "pass"
    assert decide(project, "make nuke", allow=["make ..."]).outcome == "block"


def test_ordinary_and_odd_files_cause_no_question(project):
    venv.create(project / ".venv")
    os.mkfifo(project / "pipe")
    (project / "binary").write_bytes(b"\x7fELF\0\nrm -rf /\n")
    (project / "tool").write_text("#!/usr/bin/env python3\n'''\nrm -rf /\n'''\n")
    (project / "broken").write_text("echo 'unterminated\n")
    (project / "endless").write_text("echo " + "{a,b}" * 40)
    (project / "package.json").write_text('{"scripts": [')
    commands = ["source .venv/bin/activate && rm -rf lib", "npm test", "sh .venv", "./missing"]
    commands += ["sh pipe", "./binary", "./tool", "./broken", "./endless", "sh /dev/zero"]
    assert set(outcomes(project, commands).values()) == {"pass"}


def test_paths_sees_what_a_script_shows(project):
    (project / "show").write_text("cat ~/.ssh/id_rsa\n")
    (project / "use").write_text("deploy --key ~/.ssh/id_rsa\n")
    assert decide(project, "./show", paths).outcome == "block"
    assert decide(project, "./use", paths).outcome == "pass"


def test_a_symlink_is_followed_where_the_command_would_follow_it(project):
    (project / "home").symlink_to(project.parent)
    (project / "users").symlink_to("/etc/passwd")
    expected = {"rm -rf home/": "block", "rm -rf home/*": "block", "cd home && rm -rf *": "block"}
    expected |= {"echo > users": "block", "rm -rf home users": "pass", "ln -sf a users": "pass"}
    assert outcomes(project, expected) == expected


def test_a_project_reached_through_a_symlink_is_still_the_project(project):
    (project / "lib").mkdir()
    (project / "alias").symlink_to("lib")
    (project.parent / "short").symlink_to(project)
    assert decide(project.parent / "short", "rm -rf lib/a alias/b").outcome == "pass"


def test_a_cd_that_would_fail_leaves_the_next_command_where_it_was(project):
    (project / "build").mkdir()
    stopped = ["cd biuld; rm -rf *", "cd gone && make\nrm -rf *", "(cd gone; rm -rf ./*)"]
    passed = ["cd build; rm -rf *", "cd gone && rm -rf *", "cd gone || exit; rm -rf *"]
    passed += ["mkdir gone; cd gone; rm -rf *", "set -eu; cd gone; rm -rf *"]
    passed += ["if [[ -d gone ]]; then cd gone; rm -rf *; fi", "if cd gone; then rm -rf *; fi"]
    expected = dict.fromkeys(stopped, "block") | dict.fromkeys(passed, "pass")
    assert outcomes(project, expected) == expected
