"""Under load, the `shell` guard writes less and starts git less, and passes nothing more."""

import gc
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from guards.project import BOTH, Project
from hookgate_guards._bash.reader import read
from hookgate_guards.shell import files, git_process, listings, memory, record


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "app", BOTH, is_alone=True).create()


def set_load(monkeypatch, *, is_heavy):
    monkeypatch.setattr(memory._Allowance, "take", lambda self: not is_heavy)


def after_a_tick():
    """So that what happens next gets a later time than the call that has just ended."""
    ended = files.latest()
    while files.now() <= ended:
        time.sleep(0.001)


def test_writes_are_put_off_only_after_a_burst(project, monkeypatch):
    monkeypatch.setattr(memory, "_WRITES_AT_ONCE", 3)
    monkeypatch.setattr(memory, "_WRITES_PER_SECOND", 0)
    project.restart_guard()
    written = []
    encode = record.encode
    monkeypatch.setattr(record, "encode", lambda fields: written.append(1) or encode(fields))
    for _ in range(10):
        project.agent(lambda: None, command="./report")
    assert len(written) == 3


@pytest.mark.parametrize("calms_down", [False, True])
def test_a_write_that_was_put_off_is_made_by_a_later_call(project, monkeypatch, calms_down):
    set_load(monkeypatch, is_heavy=True)
    project.agent(lambda: project.write("out.txt"), command="./report")
    assert project.asked("rm out.txt") == []
    set_load(monkeypatch, is_heavy=not calms_down)
    assert project.asked("ls") == []
    project.restart_guard()
    assert project.asked("rm out.txt") == ([] if calms_down else ["rm out.txt"])


def test_the_end_of_a_call_that_was_stored_as_running_is_not_put_off(project, monkeypatch):
    project.agent(lambda: set_load(monkeypatch, is_heavy=True), command="./report > report.txt")
    after_a_tick()
    project.write("notes.txt")
    project.restart_guard()
    assert project.passed("rm notes.txt") == []


def test_an_edit_and_a_persons_file_are_stored_under_any_load(project, monkeypatch):
    set_load(monkeypatch, is_heavy=True)
    project.agent_edits("src/a.py")
    project.write("notes.txt")
    project.agent(lambda: None, command="./report")
    project.restart_guard()
    assert project.asked("git checkout src/a.py") == []
    (project.root / "notes.txt").unlink()  # As if the person had stashed it for a while.
    project.agent(lambda: project.write("notes.txt"), command="./report")
    assert project.passed("rm notes.txt") == []


def test_an_entry_that_is_hidden_later_is_still_seen(project):
    project.agent(lambda: None, command="./report")
    project.git("update-index", "--assume-unchanged", "src/a.py")
    project.write("src/a.py")
    assert project.passed("rm -r src") == []


def list_the_tree(project):
    after_a_tick()  # Nothing is kept of an index that has only just been written.
    project.agent(lambda: None, command="./report")


def test_a_first_edit_after_a_listing_starts_no_git(project, monkeypatch):
    list_the_tree(project)
    monkeypatch.setattr(git_process, "run", None)
    project.agent_edits("src/a.py")


def test_a_files_name_does_not_pass_for_an_entry_of_the_index(project):
    project.write("notes.txt")
    name = f"x {files.content_id(str(project.root / 'notes.txt'))} 0\tnotes.txt"
    project.write(name)
    project.git("add", name)
    project.git("commit", "-m", "second")
    list_the_tree(project)
    assert project.passed("rm notes.txt") == []


@pytest.mark.parametrize("is_listed_again", [False, True])
@pytest.mark.parametrize(
    "undoing",
    [
        ["reset", "--soft", "HEAD~"],
        ["reset", "HEAD~"],
        ["symbolic-ref", "HEAD", "refs/heads/older"],
        ["update-ref", "--no-deref", "HEAD", "older"],
    ],
)
@pytest.mark.parametrize("is_packed", [False, True])
def test_a_file_whose_commit_is_undone_is_a_persons_again(
    project, undoing, is_packed, is_listed_again
):
    project.git("branch", "older")
    project.write("src/a.py")
    project.git("commit", "-am", "second")
    if is_packed:
        project.git("pack-refs", "--all")
    list_the_tree(project)
    project.git(*undoing)
    if is_packed:
        project.git("pack-refs", "--all")
    if is_listed_again:
        project.conversation = "two"
        list_the_tree(project)
    project.agent_edits("src/a.py")
    project.git("reset")  # Now only the file holds the person's line.
    assert project.passed("git reset --hard") == []


def test_calls_share_only_a_listing_that_began_after_they_asked():
    has_begun = threading.Event()
    all_have_asked = threading.Barrier(9)
    listed = []

    def list_tree():
        listed.append(len(listed))
        if len(listed) == 1:
            has_begun.set()
            all_have_asked.wait(30)
        return listed[-1:]

    class LateDeadline(float):
        """A call looks at its deadline once it has asked, and before it waits."""

        def __sub__(self, now):
            all_have_asked.wait(30)
            return 30

    with ThreadPoolExecutor(9) as pool:
        first = pool.submit(listings.shared, "/app", list_tree, time.monotonic() + 30)
        assert has_begun.wait(30)
        later = [pool.submit(listings.shared, "/app", list_tree, LateDeadline()) for _ in range(8)]
    assert first.result() == [0]
    assert [call.result() for call in later] == [[1]] * 8
    assert listings.shared("/app", list_tree, time.monotonic() + 30) == [2]


def test_a_reading_is_freed_at_once():
    """A plugin seldom collects cycles, so a cycle would keep each command in memory."""
    gc.disable()
    try:
        reading = weakref.ref(read("cat a | sh -c 'rm $(ls)'", "/app", "/home/me", sees_disk=True))
        assert reading() is None
    finally:
        gc.enable()
