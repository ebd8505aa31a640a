import asyncio
import json
import os
import stat
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import msgspec
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookgate import AsyncClient
from hookgate.v1 import admin_pb2, admin_pb2_grpc
from hookgate_broker.journal import decision_log, reader, records
from operations.policy import config, logged, replay
from rig import tool_call, wait_until

VERSION_1 = Path(__file__).parent / "data/log_v1.jsonl"


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_init_turns_on_a_private_log_without_payloads(rig):
    rig.cli("init")
    table = tomllib.loads((rig.dir / "hookgate.toml").read_text())["log"]
    assert table == {"path": "decisions.jsonl", "summaries": True}
    rig.serve(config(rig))
    payload = tool_call(conversation="c1", block="not here", secret="hunter2")
    decision = rig.client().emit("before_tool_call", payload)
    [record] = logged(rig)
    assert record.pop("time").endswith("Z")
    assert record == {
        "type": "decision",
        "version": 1,
        "event_id": decision.event_id,
        "hook": "before_tool_call",
        "host": "local",
        "conversation": "c1",
        "tool": "exec",
        "outcome": "block",
        "reason": "not here",
        "plugin": "gate",
        "failure": None,
        "rewritten": False,
        "microseconds": decision.microseconds,
        "trace": decision.to_dict()["trace"],
    }
    assert mode(rig.dir / "decisions.jsonl") == 0o600


def test_payloads_are_kept_exactly_on_one_line_when_asked_for(rig):
    rig.serve(config(rig, log="payloads = true"))
    payload = b'{\r\n"toolName": "search",\n"parameters": {"q": "\\ud83d\\n", "n": %d}}' % 10**30
    rig.client().emit("before_tool_call", payload)
    rig.client().emit("message_received", {"message": {"text": "ping"}})
    search, ping = logged(rig)
    assert search["payload"] == json.loads(payload)
    assert search["final_payload"]["parameters"] == {"q": "\ud83d\n", "n": 10**30, "safe": True}
    assert ping["answer"] == {"text": "pong"}
    assert json.loads(rig.cli("explain", search["event_id"], "--json").stdout) == search
    assert rig.cli("replay", "decisions.jsonl").stdout.endswith(" 2 the same\n")


def test_the_log_names_the_host_and_the_admin(rig):
    tokens = {"H": "h" * 20, "A": "a" * 20}
    peers = '[hosts.agent]\ntoken_env = "H"\n[admins.ops]\ntoken_env = "A"\n'
    rig.serve(config(rig) + peers, env=tokens)
    rig.cli("emit", "session_end", '{"conversationId": "c"}', env={"HOOKGATE_TOKEN": tokens["H"]})
    admin = {"HOOKGATE_TOKEN": tokens["A"]}
    rig.cli("plugin", "disable", "gate", env=admin)
    rig.write("hookgate.toml", "[oops]")
    rig.cli("reload", env=admin)
    assert logged(rig)[0]["host"] == "agent"
    assert [(r["admin"], r["action"], r.get("plugin")) for r in logged(rig, "admin")] == [
        ("ops", "disable", "gate"),
        ("ops", "reload_refused", None),
    ]
    assert rig.cli("tail", env={"HOOKGATE_TOKEN": tokens["H"]}).returncode == 1


def test_every_decision_that_a_host_got_survives_sigkill(rig):
    broker = rig.serve(config(rig, log="max_bytes = 100_000\nkeep = 1000"))
    received = []

    async def emit_until_it_dies(gate):
        while not (decision := await gate.emit("before_tool_call", tool_call())).failure:
            received.append(decision.event_id)
            if len(received) == 2000:
                broker.kill()

    async def flood():
        async with AsyncClient(rig.address, connect_timeout=1) as gate:
            await asyncio.gather(*(emit_until_it_dies(gate) for _ in range(50)))

    asyncio.run(flood())
    files = list(rig.dir.glob("decisions.jsonl*"))
    lines = [line for file in files for line in file.read_text().split("\n")[:-1]]
    assert len(received) >= 2000
    assert set(received) <= {json.loads(line)["event_id"] for line in lines}
    assert len(files) > 2
    assert all(file.stat().st_size <= 100_000 and mode(file) == 0o600 for file in files)
    assert rig.cli("explain", received[0]).stdout.startswith("PASS")


def test_a_torn_last_line_harms_neither_appending_nor_reading(rig):
    log = rig.dir / "decisions.jsonl"
    whole = VERSION_1.read_bytes()
    log.write_bytes(whole[: whole.index("机".encode()) + 1])
    log.chmod(0o644)
    rig.serve(config(rig, log="payloads = true"))
    decision = rig.client().emit("before_tool_call", tool_call(block="no"))
    assert json.loads(log.read_bytes().splitlines()[-1])["event_id"] == decision.event_id
    assert mode(log) == 0o600
    assert "gate: no" in rig.cli("explain", decision.event_id).stdout
    replayed = rig.cli("replay", log)
    assert replayed.returncode == 0
    assert "decisions.jsonl:2: it was cut short" in replayed.stderr


def test_a_log_that_cannot_be_opened_blocks_events_until_it_is_back(rig):
    broker, log = rig.serve(config(rig)), rig.dir / "decisions.jsonl"
    log.rename(rig.dir / "moved")
    log.mkdir()
    for hook, payload in ("before_tool_call", tool_call()), ("message_received", {"message": {}}):
        decision = rig.client().emit(hook, payload)
        assert (decision.outcome, decision.failure, decision.answer) == ("block", "error", None)
        assert decision.reason == "the decision log cannot be written: it is not a regular file"
    log.rmdir()
    decision = rig.client().emit("before_tool_call", tool_call())
    assert decision.proceed
    assert [record["event_id"] for record in logged(rig)] == [decision.event_id]
    broker.wait_for("can be written again")


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux can limit a running process")
def test_a_full_disk_blocks_events_and_leaves_no_half_line(rig):
    broker, gate = rig.serve(config(rig)), rig.client()
    psutil.Process(broker.pid).rlimit(psutil.RLIMIT_FSIZE, (4000, psutil.RLIM_INFINITY))
    decisions = [gate.emit("before_tool_call", tool_call()) for _ in range(30)]
    assert decisions[0].proceed
    assert decisions[-1].reason == "the decision log cannot be written: File too large"
    assert [r["event_id"] for r in logged(rig)] == [d.event_id for d in decisions if d.proceed]
    assert (rig.dir / "decisions.jsonl").read_text().endswith("\n")


def test_the_broker_refuses_to_start_on_a_log_that_keeps_nothing(rig):
    os.mkfifo(rig.dir / "pipe")
    rig.write("hookgate.toml", '[log]\npath = "pipe"')
    result = rig.cli("serve")
    assert result.returncode == 2
    assert "log.path: cannot write pipe: it is not a regular file" in result.stderr


def test_a_reload_turns_payloads_on(rig):
    rig.serve(config(rig))
    rig.client().emit("before_tool_call", tool_call())
    rig.write("hookgate.toml", config(rig, log="payloads = true"))
    rig.cli("reload")
    rig.client().emit("before_tool_call", tool_call())
    assert ["payload" in record for record in logged(rig)] == [False, True]
    assert wait_until(lambda: logged(rig, "admin"))[-1]["action"] == "reload"


@given(st.lists(st.integers(0, 60), max_size=30), st.integers(1, 4))
def test_rotation_keeps_the_newest_lines_whole_and_in_order(tmp_path_factory, sizes, keep):
    directory = tmp_path_factory.mktemp("log")
    link = directory / "link"
    link.symlink_to("log")
    log = decision_log.DecisionLog(link, 50, keep)
    lines = [b"%d %s\n" % (number, b"x" * size) for number, size in enumerate(sizes)]
    for line in lines:
        log.append(line)
    log.close()
    contents = [file.read_bytes() for file in reversed(decision_log.files(link))]
    kept = b"".join(contents).splitlines(keepends=True)
    assert kept == lines[len(lines) - len(kept) :]
    assert kept == lines or len(contents) == keep + 1
    assert len(list(directory.iterdir())) <= keep + 2
    assert all(len(content) <= 50 or content.count(b"\n") == 1 for content in contents)
    assert link.is_symlink()


def test_a_version_1_log_opens_whole(rig):
    """The file was written by the first release. Never regenerate it."""
    lines = VERSION_1.read_bytes().splitlines()
    parsed = [reader.parse(line) for line in lines]
    assert [json.loads(msgspec.json.encode(r)) for r in parsed] == list(map(json.loads, lines))
    first_kinds = {records.DecisionRecord, records.ShadowRecord, records.AdminRecord}
    assert {type(record) for record in parsed} == first_kinds
    rig.write("hookgate.toml", config(rig))
    *_, summary = replay(rig, VERSION_1)
    assert (summary["replayed"], summary["same"], summary["outage"]) == (7, 6, 1)


def test_a_record_cut_at_any_byte_is_torn():
    for line in VERSION_1.read_bytes().splitlines():
        for end in range(1, len(line)):
            with pytest.raises(reader.Torn):
                reader.parse(line[:end])


def test_a_reader_skips_new_fields_and_refuses_a_new_version():
    first = json.loads(VERSION_1.read_bytes().splitlines()[0])
    assert reader.parse(json.dumps(first | {"new": 1}).encode()).event_id == first["event_id"]
    with pytest.raises(ValueError, match="version 2 of the log's format"):
        reader.parse(json.dumps(first | {"version": 2}).encode())


def test_a_line_that_is_torn_while_the_broker_runs_does_not_spoil_the_next(tmp_path):
    path = tmp_path / "log"
    log = decision_log.DecisionLog(path, 1000, 1)
    log.append(b"first\n")
    with path.open("ab") as file:
        file.write(b"tor")
    log.append(b"second\n")
    os.truncate(path, len(b"first\ntor\nsec"))
    log.append(b"third\n")
    log.close()
    assert path.read_bytes() == b"first\ntor\nsec\nthird\n"


def test_rotated_files_are_found_and_kept_beyond_a_gap(rig):
    first, second = VERSION_1.read_text().splitlines(keepends=True)[:2]
    rig.write("log[1].3", second)
    rig.write("log[1].10", first)
    rig.write("log[1].notes", "")
    log = decision_log.DecisionLog(rig.dir / "log[1]", 1, 20)
    log.append(b"a\n")
    log.append(b"b\n")
    log.close()
    files = decision_log.files(rig.dir / "log[1]")
    assert [file.read_text() for file in files] == ["b\n", "a\n", second, first]
    assert rig.cli("explain", json.loads(first)["event_id"], "--log", "log[1]").returncode == 0


def test_readers_skip_a_record_of_an_unknown_type(rig):
    lines = VERSION_1.read_text().splitlines(keepends=True)
    event_id = json.loads(lines[0])["event_id"]
    new = {"type": "new", "version": 1, "time": "2030-01-01T00:00:00Z", "event_id": event_id}
    log = rig.write("mixed.jsonl", "".join([json.dumps(new) + "\n", *lines]))
    explained = rig.cli("explain", event_id, "--log", log)
    assert (explained.returncode, explained.stderr) == (0, "")
    rig.write("hookgate.toml", config(rig))
    assert replay(rig, log)[-1] == replay(rig, VERSION_1)[-1]

    class LaterBroker(admin_pb2_grpc.AdminServiceServicer):
        def Status(self, request, context):
            return admin_pb2.StatusResponse()

        def Tail(self, request, context):
            unreadable = json.dumps(json.loads(lines[0]) | {"outcome": "new"})
            yield admin_pb2.TailResponse(lines=f"{json.dumps(new)}\n{unreadable}\n".encode())
            yield admin_pb2.TailResponse(lines=lines[0].encode())

    server = grpc.server(ThreadPoolExecutor(2))
    admin_pb2_grpc.add_AdminServiceServicer_to_server(LaterBroker(), server)
    server.add_insecure_port(rig.address)
    server.start()
    try:
        tail = rig.cli("tail")
    finally:
        server.stop(None).wait()
    assert tail.stdout.count(event_id) == 1
    assert tail.stderr.count("cannot read a record") == 1
