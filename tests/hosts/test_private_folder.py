"""The folders in which one run of the hook leaves something for a later run."""

import os
import time

import pytest

from hookgate_hosts.agents.turn import Turn


@pytest.fixture(autouse=True)
def turns(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path / ".hookgate/turns"


@pytest.mark.parametrize("mode", [0o777, 0o770, 0o755])
def test_notes_are_neither_taken_from_nor_left_in_a_folder_that_is_open_to_others(turns, mode):
    Turn("conversation", None).keep_notes("call", "a note")
    turns.chmod(mode)
    with pytest.raises(PermissionError):
        Turn("conversation", None).take_notes("call")
    with pytest.raises(PermissionError):
        Turn("another", None).keep_notes("call", "a note")
    turns.chmod(0o700)
    assert Turn("conversation", None).take_notes("call") == "a note"


def test_a_turn_that_has_nothing_to_remember_makes_no_folder(turns):
    turn = Turn("conversation", None)
    assert turn.take_notes("call") == ""
    assert turn.attempts() == 0
    turn.forget()
    assert not turns.parent.exists()


def test_a_new_turn_removes_only_those_that_were_abandoned(turns):
    Turn("abandoned", None).record_attempts(1)
    [abandoned] = turns.iterdir()
    Turn("running", None).record_attempts(2)
    two_days_ago = time.time() - 48 * 3600
    os.utime(abandoned, (two_days_ago, two_days_ago))
    Turn("new", None).record_attempts(3)
    attempts = [Turn(name, None).attempts() for name in ("abandoned", "running", "new")]
    assert attempts == [0, 2, 3]
