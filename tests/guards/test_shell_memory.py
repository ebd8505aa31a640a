"""What the `shell` guard remembers outlasts its process, and a failing store blocks nothing."""

import base64
import contextlib
import hashlib
import os
import sqlite3
import time
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from guards.project import BEFORE_ONLY, BOTH, Project
from hookgate import Credentials
from hookgate_guards.shell import files, memory, record
from hookgate_guards.shell.conversation import MAX_PATHS, Conversation, Step
from rig import wait_until

CONFIG = '[plugins.shell]\nbuiltin = "shell"\n'


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "app", BOTH).create()


@pytest.fixture
def served(rig, project):
    """The project, with its calls sent to whichever broker the test starts."""
    project.harness = rig.client()
    return project


def assert_tells_them_apart(project):
    assert project.asked("git checkout src/a.py") == []
    assert project.passed("git checkout src/b.py") == []


def test_the_record_outlasts_a_reload_and_a_killed_broker(rig, served):
    broker = rig.serve(CONFIG)
    served.write("src/b.py")
    served.agent_edits("src/a.py", "hush\n")
    served.agent_edits("src/b.py")
    served.agent(lambda: served.write("out.txt"), command="./report --password hush")

    rig.write("hookgate.toml", CONFIG + 'env = { NEW = "process" }')
    assert rig.cli("reload").returncode == 0
    assert_tells_them_apart(served)

    broker.kill()
    broker.wait()
    rig.serve()
    served.harness = rig.client()
    assert_tells_them_apart(served)
    assert served.asked("rm out.txt") == []

    with contextlib.closing(sqlite3.connect(rig.dir / "hookgate.db")) as db:
        values = [value for (value,) in db.execute("SELECT value FROM hookgate_values")]
    [packed] = [value for value in values if value.startswith(b'"')]
    stored = zlib.decompress(base64.b64decode(packed)) + b"".join(values)
    assert b"src/a.py" in stored
    assert b"hush" not in stored


def test_parallel_edits_on_two_replicas_are_never_confused_with_a_persons(rig, served):
    rig.serve(CONFIG + "replicas = 2")

    def edit(name):
        served.agent(lambda: served.write(name, "x\n"), command=f"echo x > {name}")

    names = [f"file{number}" for number in range(12)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(edit, names))
    for name in names:
        served.write(name)
    assert served.passed(*(f"rm {name}" for name in names * 2)) == []


@contextlib.contextmanager
def missing_folder(path):
    """As in a read-only folder, the file cannot be made. Unlike a mode, this holds for root too."""
    path.symlink_to("missing/hookgate.db")
    yield


@contextlib.contextmanager
def corrupt(path):
    path.write_text("not a database" * 100)
    yield


@contextlib.contextmanager
def locked(path):
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


@pytest.mark.parametrize("fault", [missing_folder, corrupt, locked])
def test_without_a_store_the_guard_works_from_its_own_memory(rig, served, fault):
    with fault(rig.dir / "hookgate.db"):
        rig.serve(CONFIG + "[store]\ntimeout = 0.1")
        served.write("src/b.py")
        served.agent_edits("src/a.py")
        assert_tells_them_apart(served)
        assert rig.status()["store"]["state"] == "failing"


def test_forgetting_covers_only_the_state_of_plugins_that_allow_it(rig):
    handlers = """
        @plugin.guard("before_tool_call", match=[plugin.id])
        def use(event):
            event.state.set("seen", event.state.get("seen", 0) + 1)
            if event.parameters["also"] == "count":
                event.count("calls", per=60)
            if event.parameters["also"] == "label":
                event.add_label("seen")
    """
    rig.plugin("strict", handlers)
    rig.plugin("lenient", handlers)
    config = """
        store.timeout = 30
        plugins.strict = { script = "strict.py", timeout = 0.5 }
        plugins.lenient = { script = "lenient.py", timeout = 0.5, on_store_failure = "forget" }
    """
    rig.serve(config)
    gate = rig.client()

    def proceeds(plugin, also):
        call = {"toolName": plugin, "parameters": {"also": also}}
        return gate.emit("before_tool_call", call).proceed

    with locked(rig.dir / "hookgate.db"):
        assert proceeds("lenient", None)
        assert not proceeds("lenient", "count")
        assert not proceeds("lenient", "label")
        assert not proceeds("strict", None)
    wait_until(lambda: proceeds("strict", "count"))


def test_reading_commands_do_not_use_the_store_and_a_program_writes_it_once(rig, served):
    peers = '[hosts.remote]\ntoken_env = "HOST"\n[admins.ops]\ntoken_env = "ADMIN"'
    rig.serve(CONFIG + peers, env={"HOST": "t" * 40, "ADMIN": "a" * 40})
    served.harness = rig.client(credentials=Credentials(token="t" * 40))
    served.agent_edits("src/a.py")

    def operations():
        return int(rig.status(env={"HOOKGATE_TOKEN": "a" * 40})["store"]["operations"])

    before = operations()
    for command in ["ls", "git status", "cat src/a.py 2>/dev/null | wc", "cd src && git diff"] * 5:
        served.agent(lambda: None, command=command)
    assert before > 0
    assert operations() - before < 5  # The broker also sweeps the store now and then.

    before = operations()
    for _ in range(10):
        served.agent(lambda: None, command="pytest")
    assert operations() - before < 10 * 2 + 5  # One write of a value is two operations.


@pytest.mark.parametrize("is_alone", [False, True])
def test_a_call_may_begin_before_a_restart_on_a_host_that_reports_no_ends(tmp_path, is_alone):
    project = Project(tmp_path / "app", BEFORE_ONLY, is_alone=is_alone).create()
    project.agent(lambda: project.write("src/a.py"), command="sed -i s/a/b/ src/a.py")
    project.agent(lambda: project.write("src/b.py"), command="sed -i s/a/b/ src/b.py")
    project.restart_guard()
    assert project.asked("ls") == []
    project.write("src/b.py")
    assert_tells_them_apart(project)


def test_a_call_stays_ended_when_a_parallel_write_replaces_the_record(project, monkeypatch):
    # The clock that stamps files is behind the usual one. This makes the gap wide enough to test.
    monkeypatch.setattr(files, "latest", lambda: time.time_ns() + 5 * 10**9)

    def edit_and_lose_the_next_record():
        project.write("src/b.py", "the agent's\n")
        project.use_other_replica()
        monkeypatch.setattr(memory.Memory, "save", lambda self: None)

    project.agent(edit_and_lose_the_next_record, command="sed -i s/a/b/ src/b.py")
    monkeypatch.undo()
    project.write("src/b.py")
    project.use_other_replica()
    assert project.passed("git checkout src/b.py") == []


def test_another_machine_or_caller_has_a_record_of_its_own(project, monkeypatch):
    project.agent_edits("src/a.py")
    call = {"toolName": "Bash", "parameters": {"command": "git checkout src"}}
    call |= {"conversationId": project.conversation, "context": {"cwd": str(project.root)}}
    assert project.harness.emit("before_tool_call", call).proceed
    assert project.harness.emit("before_tool_call", call, caller="other").outcome == "ask"
    project.restart_guard()
    monkeypatch.setattr(memory, "_RECORD_KEY", memory._RECORD_KEY + ".elsewhere")
    assert project.harness.emit("before_tool_call", call).outcome == "ask"


@pytest.mark.parametrize("is_alone", [False, True])
def test_a_moved_file_stays_a_persons_after_a_restart(tmp_path, is_alone):
    project = Project(tmp_path / "app", BOTH, is_alone=is_alone).create()
    project.write("src/a.py")
    target = tmp_path / "kept.py"
    project.agent(
        lambda: (project.root / "src/a.py").rename(target), command=f"mv src/a.py {target}"
    )
    project.restart_guard()
    assert project.passed(f"rm {target}") == []


def test_a_full_record_keeps_the_newest_files_and_what_protects_a_persons():
    odd = os.fsdecode(b"/app/caf\xe9")
    conversation = Conversation(moved={odd: "/app/old"})
    for number in range(MAX_PATHS * 8):
        content = hashlib.sha1(str(number).encode()).hexdigest()
        conversation.add_version(f"/app/{number // 8}", content, None)
    packed = record.encode(record.fields_of(conversation))
    assert len(packed) + len('""') <= 64 * 1024
    restored = record.decode(packed)
    assert f"/app/{MAX_PATHS - 1}" in restored.versions
    assert restored.moved == conversation.moved


@pytest.mark.parametrize("stored", ["", "text", 5, {"a": 1}, "eJyLjgUAARUAuQ=="])
def test_a_record_that_cannot_be_read_is_no_evidence(stored):
    assert record.decode(stored) == Conversation()


def test_where_two_records_disagree_the_work_is_a_persons():
    def one():
        steps = [Step("long", "call", 1, 9, creates=["/app"]), Step("x", "c", 2, 3, creates=["/b"])]
        return Conversation(finished=steps, versions={"f": {"id": None}}, theirs={"/app": {"a"}})

    def other():
        steps = [Step("long", "call", 1, 5, creates=["/app"])]
        theirs = {"/app": {"b"}, "/b": set()}
        return Conversation(finished=steps, versions={"f": {"id": "base"}}, theirs=theirs)

    for merged, added in (one(), other()), (other(), one()):
        merged.merge(added)
        assert merged.finished == other().finished
        assert merged.versions == other().versions
        assert merged.theirs["/app"] == {"a", "b"}
