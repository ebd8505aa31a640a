"""The examples that remember and advise, run by their own config on a real broker."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from rig import ROOT, tool_call

GIT = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", "-c", "commit.gpgsign=false"]


@pytest.fixture(scope="module")
def app(shared_rig):
    """A repository whose tests pass if answer.txt holds 42."""
    shared_rig.write("app/answer.txt", "42\n")
    shared_rig.write("app/Makefile", "test:\n\t@env | grep HOOKGATE_; grep 42 answer.txt\n")
    root = shared_rig.dir / "app"
    for command in "init -b trunk", "add .", "commit -m Answer":
        subprocess.run([*GIT, *command.split()], cwd=root, check=True, capture_output=True)
    return root


@pytest.fixture(scope="module")
def gate(shared_rig, app):
    shutil.copytree(ROOT / "example_plugins/python", shared_rig.dir / "python")
    shared_rig.serve((ROOT / "example_plugins/coding_agent.toml").read_text())
    return shared_rig.client()


@pytest.fixture
def emit(gate, app, request):
    """Emits in a conversation of the test's own, and checks that no handler has failed."""

    def emit(hook, payload, cwd=app):
        common = {"conversationId": request.node.name, "context": {"cwd": str(cwd)}}
        decision = gate.emit(hook, payload | common)
        assert [step for step in decision.trace if step.failure] == []
        return decision

    return emit


def notes(decision):
    return [note.text for note in decision.notes]


def test_exactly_the_limit_passes_of_parallel_calls_in_many_conversations(gate):
    def send(number):
        return gate.emit("before_tool_call", tool_call("mcp__mail__send_email", f"c{number}"))

    with ThreadPoolExecutor(25) as pool:
        rules = [decision.rule for decision in pool.map(send, range(25)) if not decision.proceed]
    assert rules == ["rate-limit"] * 5
    assert gate.emit("before_tool_call", tool_call("WebFetch")).proceed


@pytest.mark.parametrize(
    ("hook", "payload"),
    [
        ("after_tool_call", tool_call("Edit", file_path="a.txt")),
        ("message_received", {"message": {"text": "I have started the server."}}),
    ],
)
def test_a_call_that_keeps_failing_is_stopped_until_something_else_happens(emit, hook, payload):
    for number in range(3):
        call = tool_call("Bash", command="make serve", description=f"try {number}")
        assert emit("before_tool_call", call).proceed
        emit("after_tool_call", call | {"error": "exit code 2"})
    assert emit("before_tool_call", call).rule == "repeated-failure"
    assert emit("before_tool_call", tool_call("Bash", command="make help")).proceed
    emit(hook, payload)
    assert emit("before_tool_call", call).proceed


def test_a_call_that_succeeds_may_be_repeated(emit):
    for _ in range(5):
        assert emit("before_tool_call", tool_call("Bash", command="date")).proceed
        emit("after_tool_call", tool_call("Bash", command="date"))


def test_lint_problems_are_a_note_and_the_file_is_left_alone(emit, tmp_path):
    def edit(name, text, **more):
        (tmp_path / name).write_text(text)
        decision = emit("after_tool_call", tool_call("Write", file_path=name) | more, tmp_path)
        assert decision.proceed
        assert (tmp_path / name).read_text() == text
        return notes(decision)

    (tmp_path / "ruff.toml").write_text("fix = true\n")
    [note] = edit("-a b.py", "import os\n")
    assert "-a b.py:1:8: F401" in note
    assert edit("clean.py", "print(1)\n") == []
    assert edit("words.txt", "import os\n") == []
    assert edit("failed.py", "import os\n", error="no such text") == []


def test_a_session_starts_with_the_teams_words_and_the_branch(emit, tmp_path):
    words, history = notes(emit("session_start", {}))
    assert words.startswith("Work on a branch")
    assert history.startswith("The git branch is trunk.")
    assert history.endswith(" Answer")
    assert notes(emit("session_start", {}, tmp_path)) == [words]


def test_the_agent_works_until_the_tests_pass(emit, app):
    emit("before_tool_call", tool_call("Bash", command="echo 41 > answer.txt"))
    (app / "answer.txt").write_text("41\n")
    for attempt in 1, 2:
        decision = emit("before_stop", {"attempt": attempt})
        assert decision.rule == "tests-fail"
    assert "Error 1" in decision.reason
    assert "HOOKGATE_" not in decision.reason
    (app / "answer.txt").write_text("42\n")
    assert emit("before_stop", {"attempt": 3}).proceed


def test_failing_tests_hold_no_agent_that_changed_nothing_or_has_given_up(emit, app, tmp_path):
    look = tool_call("Bash", command="ls")
    (app / "answer.txt").write_text("40\n")
    assert emit("before_stop", {"attempt": 1}).proceed
    emit("before_tool_call", look)
    assert emit("before_stop", {"attempt": 1}).proceed

    emit("before_tool_call", look, tmp_path)
    (app / "new.txt").touch()
    assert emit("before_stop", {"attempt": 1}, tmp_path).proceed

    emit("before_tool_call", look)
    (app / "new.txt").unlink()
    outcomes = [emit("before_stop", {"attempt": attempt}).outcome for attempt in (3, 4, 1)]
    assert outcomes == ["block", "pass", "pass"]
