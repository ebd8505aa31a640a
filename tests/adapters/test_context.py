"""What a guarded function tells plugins about its caller, and how it hands on their notes."""

import asyncio
import concurrent.futures
import threading

import pytest

from adapters import policy
from hookgate.adapters.context import event_context
from hookgate.adapters.function import Blocked, guarded

NOTE = "Note from hookgate (cues): mind the gap"


def users(gate):
    events = policy.events(gate, "before_tool_call") + policy.events(gate, "after_tool_call")
    return {(event["parameters"]["name"], event["context"].get("user")) for event in events}


def test_each_thread_and_task_has_its_own_user(gate):
    names = [f"user{number}" for number in range(8)]
    together = threading.Barrier(len(names))

    @guarded(address=gate.address)
    def in_thread(name):
        together.wait(30)

    @guarded(address=gate.address)
    async def in_task(name):
        await asyncio.sleep(0)

    def thread(name):
        with event_context(user=name):
            in_thread(name)

    async def task(name):
        with event_context(user="outer"), event_context(user=name):
            await in_task(name)

    async def tasks():
        await asyncio.gather(*map(task, names))
        await in_task("afterwards")

    with concurrent.futures.ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(thread, names))
    asyncio.run(tasks())
    assert users(gate) == {(name, name) for name in names} | {("afterwards", None)}


def test_a_function_named_exec_keeps_its_directory(gate, tmp_path):
    run = guarded(name="exec", address=gate.address, context={"cwd": tmp_path})(
        lambda command, cwd=None: None
    )
    run("cat shadow", cwd="/etc")
    assert policy.seen(gate)["cwd"] == "/etc"
    run("ls")
    assert policy.seen(gate)["cwd"] == str(tmp_path)


def test_notes_follow_a_string_and_leave_any_other_result_alone(gate, caplog):
    echo = guarded(address=gate.address)(lambda value: value)
    assert echo("ADVISE") == f"ADVISE\n\n{NOTE}"
    result = ["ADVISE"]
    assert echo(result) is result
    assert "mind the gap" in caplog.text
    with pytest.raises(Blocked) as refusal:
        echo("ADVISE FORBID")
    assert str(refusal.value).endswith(f"forbidden by the test\n\n{NOTE}")


def test_an_exception_keeps_its_type_carries_notes_and_counts_as_failed(gate):
    with pytest.raises(KeyError) as error:
        guarded(address=gate.address)(lambda key: {}[key])("ADVISE")
    assert error.value.__notes__ == [NOTE]
    assert policy.seen(gate, "after_tool_call")["failed"] is True


def test_on_note_gets_the_notes_and_cannot_cost_the_result(gate):
    notes = []

    def on_note(note):
        notes.append(note)
        raise RuntimeError

    assert guarded(address=gate.address, on_note=on_note)(lambda text: text)("ADVISE") == "ADVISE"
    assert notes == [NOTE]
