"""A store that cannot answer fails the handlers that use it, and nothing else, until it can."""

import contextlib
import os
import sqlite3
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import psutil
import psycopg
import pytest

from postgres import PASSWORD
from rig import Rig, free_port, missing, wait_until
from state.deployment import emit, peek, serve


def survives(rig, outage, cause, conversation):
    """`limit` catches every exception from `count`, and would let the event pass."""
    gate = rig.client()
    assert emit(gate, conversation=conversation).proceed
    with outage, ThreadPoolExecutor() as threads:
        names = ["mail", "mail", "label"]
        using = [threads.submit(emit, gate, name, conversation) for name in names]
        assert emit(gate, "plain").proceed
        for decision in (future.result() for future in using):
            assert (decision.outcome, decision.failure) == ("block", "error")
            assert decision.reason.startswith("plugin 'limit' could not use the store: ")
        assert cause in emit(gate, conversation=conversation).reason
        assert emit(gate, "plain").proceed
    wait_until(lambda: emit(gate, conversation="another").proceed)
    assert emit(gate, conversation=conversation).proceed
    assert peek(gate, conversation=conversation) == (2, ["sent"])


@pytest.fixture(scope="module")
def on_sqlite():
    with contextlib.closing(Rig()) as rig:
        serve(rig, "sqlite:store.db", store="timeout = 0.5")
        yield rig


@pytest.fixture(scope="module")
def on_postgres(postgres):
    with contextlib.closing(Rig()) as rig:
        rig.url = postgres.new_database()
        rig.http = f"127.0.0.1:{free_port()}"
        serve(rig, rig.url, store=f'timeout = 0.5\n[broker]\nhttp = "{rig.http}"')
        yield rig


def test_sqlite_is_locked(on_sqlite):
    @contextlib.contextmanager
    def locked():
        with contextlib.closing(sqlite3.connect(on_sqlite.dir / "store.db")) as other:
            other.execute("BEGIN EXCLUSIVE")
            yield

    survives(on_sqlite, locked(), "it is locked", "locked")


def test_sqlite_is_full(on_sqlite):
    if not hasattr(psutil, "RLIMIT_FSIZE"):
        missing("this system cannot limit the size of another process's files")

    @contextlib.contextmanager
    def full():
        broker = psutil.Process(on_sqlite.brokers[0].pid)
        soft, hard = broker.rlimit(psutil.RLIMIT_FSIZE)
        broker.rlimit(psutil.RLIMIT_FSIZE, (1, hard))
        yield
        broker.rlimit(psutil.RLIMIT_FSIZE, (soft, hard))

    survives(on_sqlite, full(), "full", "full")


def test_sqlite_is_corrupt_and_then_restored_from_a_backup(on_sqlite):
    path = on_sqlite.dir / "store.db"

    @contextlib.contextmanager
    def corrupt():
        with contextlib.closing(sqlite3.connect(path)) as store:
            store.execute("VACUUM INTO ?", [f"{path}.backup"])
        for suffix in "", "-wal", "-shm":
            os.unlink(f"{path}{suffix}")
        path.write_bytes(b"This is not a database. " * 1000)
        yield
        os.replace(f"{path}.backup", path)

    survives(on_sqlite, corrupt(), "it is corrupt", "corrupt")


def test_postgresql_is_locked(on_postgres):
    @contextlib.contextmanager
    def locked():
        with psycopg.connect(on_postgres.url) as other:
            other.execute("LOCK TABLE hookgate_labels, hookgate_counters")
            yield

    survives(on_postgres, locked(), "it is locked", "locked")


def test_postgresql_does_not_answer(on_postgres, postgres):
    survives(on_postgres, postgres.frozen(), "it did not answer in time", "frozen")


def test_postgresql_is_down(on_postgres, postgres):
    rig = on_postgres

    def metrics():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(f"http://{rig.http}/metrics").read().decode()

    @contextlib.contextmanager
    def down():
        with postgres.down():
            yield
            status = rig.status()
            assert status["ready"]
            assert status["store"]["state"] == "failing"
            assert "it cannot be reached" in status["warnings"][0]
            assert "hookgate_store_failing 1" in metrics()
            assert PASSWORD not in str(status)
        wait_until(lambda: "hookgate_store_failing 0" in metrics())  # No event is needed.

    survives(rig, down(), "it cannot be reached", "down")
    assert "is failing: it cannot be reached" in rig.brokers[0].log
    assert PASSWORD not in rig.brokers[0].log

    # Connections that a restart has closed fail no event.
    with postgres.down():
        pass
    assert emit(rig.client()).proceed
