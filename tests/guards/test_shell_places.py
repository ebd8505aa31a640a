"""Personal files, and the `allow` setting. The commands are data, and nothing runs them."""

import pytest

from hookgate_broker.testing import Harness
from hookgate_guards import shell
from hookgate_guards._base.entry import Entry
from rig import tool_call


def outcome(command, **table):
    config = {"plugins": {"shell": {"settings": table}}}
    payload = tool_call(command=command) | {"context": {"cwd": "/home/dev/Documents/shop"}}
    decision = Harness(shell.build(Entry("shell")), config=config).emit("before_tool_call", payload)
    assert decision.failure is None
    return decision.outcome


@pytest.mark.parametrize("home", ["~", "/home/other", "/Users/other", "/mnt/c/Users/other"])
def test_personal_files_are_asked_about_in_anyones_home(home):
    for name in ("Documents/*.pdf", "Pictures/IMG_00??.jpg", "Downloads/*.zip", "*.docx"):
        assert outcome(f"rm {home}/{name}") == "ask", name
    assert outcome(f"rm -f {home}/Desktop/thesis.tex") == "ask"
    for name in ("Downloads/x.zip", ".cache/x/*.json", "Documents/.DS_Store", ".app/*.log"):
        assert outcome(f"rm {home}/{name}") == "pass", name


def test_a_project_among_the_documents_is_still_the_agents():
    assert outcome("rm *.pdf docs/a.pdf") == "pass"


@pytest.mark.parametrize(
    ("entry", "command"),
    [
        ('rm -rf "$BUILD_DIR"/*', 'rm -rf "$BUILD_DIR"/*'),
        ('rm -rf "$BUILD_DIR"/*', "make && rm -rf ${BUILD_DIR}/*"),
        ('rm -rf "${OUT:?}"/*', 'rm -rf "${OUT:?}"/*'),
        ("rm -rf ~/scratch/*", "rm -rf ~/scratch/old"),
        ('rm -rf "$HOME/scratch"', "rm -rf ~/scratch"),
        ("$DEPLOY --check ...", "$DEPLOY --check all"),
    ],
)
def test_an_allowed_command_may_hold_variables(entry, command):
    assert outcome(command) == "ask"
    assert outcome(command, allow=[entry]) == "pass"


@pytest.mark.parametrize(
    "command",
    [
        'rm -rf "$OTHER"/*',
        'rm -rf "$BUILD_DIR"/*; rm -rf "$OTHER"/*',
        'BUILD_DIR=/; rm -rf "$BUILD_DIR"/*',
        'BUILD_DIR=$(cat x); rm -rf "$BUILD_DIR"/*',
        'rm -rf "$BUILD_DIR"/* /etc',
        'rm -rf "$BUILD_DIR"/../..',
    ],
)
def test_an_allowed_variable_excuses_no_other_value(command):
    assert outcome(command, allow=['rm -rf "$BUILD_DIR"/*']) != "pass"


def test_a_home_in_the_temporary_folder_is_kept_even_from_there(monkeypatch):
    monkeypatch.setenv("HOME", "/tmp/homes/dev")
    guard = Harness(shell.build(Entry("shell")))
    for command, expected in (("rm -rf ~", "block"), ("rm -rf /tmp/build", "pass")):
        payload = tool_call(command=command) | {"context": {"cwd": "/tmp"}}
        assert guard.emit("before_tool_call", payload).outcome == expected
