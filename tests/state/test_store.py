"""The store itself: its config, its files, its schema and its queries, on both databases."""

import asyncio
import contextlib
import json
import os
import runpy
import shutil
import sqlite3
import stat
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hookgate_broker import Broker
from hookgate_broker.config.load import from_tables
from hookgate_broker.errors import ConfigError
from hookgate_broker.state import counters, sweeper
from hookgate_broker.state.counters import Hit
from hookgate_broker.store import location, schema
from hookgate_broker.store.database import StoreError
from hookgate_broker.store.sqlite import Sqlite
from hookgate_broker.store.store import Store
from postgres import PASSWORD
from rig import ROOT, tool_call

expiry = SimpleNamespace(**runpy.run_path(str(ROOT / "benchmarks/expiry.py")))
VERSION_1 = Path(__file__).parent / "data/version-1.db"
REMEMBER = """
@plugin.guard("before_tool_call", match="t")
def remember(event):
    seen = [sorted(event.labels), event.count("n", per=3600), event.state.get("k")]
    event.add_label("private")
    event.state.set("k", {"é": 1})
    return ask(json.dumps(seen, ensure_ascii=False))
"""
CONFIG = '[plugins.p]\nscript = "p.py"\n'


def config_of(directory=None, **store):
    return from_tables({"store": store}, directory and directory / "hookgate.toml")


@contextlib.contextmanager
def connected(url):
    with contextlib.closing(location.locate(config_of(url=url)).connect()) as connection:
        schema.migrate(connection)
        yield connection


def test_sqlite_is_made_on_first_use_for_its_owner_alone_and_is_protected(rig):
    rig.plugin("p", REMEMBER)
    rig.serve(CONFIG + '[plugins.paths]\nbuiltin = "paths"')
    gate = rig.client()
    assert gate.emit("before_tool_call", tool_call("other")).proceed
    assert rig.status()["store"]["state"] == "unused"
    assert not list(rig.dir.glob("hookgate.db*"))

    assert gate.emit("before_tool_call", tool_call("t")).reason == "[[], 1, null]"
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in rig.dir.glob("hookgate.db*")}
    assert modes == dict.fromkeys(["hookgate.db", "hookgate.db-wal", "hookgate.db-shm"], 0o600)
    for command in "rm hookgate.db", "echo > hookgate.db-wal", "rm hookgate.db*":
        payload = tool_call("exec", command=command) | {"context": {"cwd": str(rig.dir)}}
        assert gate.emit("before_tool_call", payload).outcome == "block", command


def test_a_store_of_version_1_is_still_read(rig):
    """The fixture was made by two such events at this time. It must never be made again."""
    rig.plugin("p", REMEMBER)
    shutil.copy(VERSION_1, rig.dir / "hookgate.db")

    async def third_event():
        async with Broker(rig.write("hookgate.toml", CONFIG), _clock=lambda: 1.8e9) as broker:
            await broker.ready()
            return await broker.emit("before_tool_call", tool_call("t", "c"))

    assert asyncio.run(third_event()).reason == '[["private"], 3, {"é": 1}]'


def test_a_store_from_a_newer_release_is_refused_by_name(url):
    with connected(url) as connection:
        connection.change("UPDATE hookgate_schema SET version = 99, written_by = '7.0'")
    with pytest.raises(ConfigError, match=r"newer release.*hookgate 7\.0 wrote schema version 99"):
        location.check(config_of(url=url))


def test_a_migration_is_applied_once_and_wholly_or_not_at_all(url, monkeypatch):
    added = "CREATE TABLE hookgate_later (n BIGINT)"
    with connected(url):
        first = schema.MIGRATIONS
    monkeypatch.setattr(schema, "MIGRATIONS", (*first, (added, "NOT SQL")))
    with pytest.raises(Exception, match="it gave an error"), connected(url):
        pass
    monkeypatch.setattr(schema, "MIGRATIONS", (*first, (added,)))
    for _ in range(2):
        with connected(url) as connection:
            assert schema.current_version(connection) == len(first) + 1


def test_checking_changes_nothing_and_an_outage_is_only_a_warning(tmp_path):
    path = tmp_path / "hookgate.db"
    with contextlib.closing(sqlite3.connect(path)) as other:
        other.execute("CREATE TABLE mine (n)")
    before = path.read_bytes()
    assert location.check(config_of(tmp_path)) == []
    assert path.read_bytes() == before

    path.write_text("text " * 1000)
    assert "it is corrupt" in location.check(config_of(tmp_path))[0]
    [warning] = location.check(config_of(url=f"postgresql://u:{PASSWORD}@/db?host={tmp_path}"))
    assert "it cannot be reached" in warning
    assert PASSWORD not in warning


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"url": f"mysql://u:{PASSWORD}@h/db"}, 'must start with "sqlite:" or "postgresql://"'),
        ({"url": f"postgresql://u:1/{PASSWORD}@h/db"}, '"/" as %2F'),
        ({"url": f"postgresql://u:x@{PASSWORD}@h/db"}, '"@" as %40'),
        ({"url": f"postgresql://u:{PASSWORD}%@h/db"}, '"%" as %25'),
        ({"url": "sqlite:///hookgate.db"}, "write sqlite:PATH"),
        ({"url": "sqlite:missing/hookgate.db"}, "there is no directory"),
        ({"url": "sqlite:."}, "is a directory"),
        ({"url_env": f"postgresql://u:{PASSWORD}@h/db"}, "is not set"),
        ({"url_file": f"postgresql://u:{PASSWORD}@h/db"}, "cannot read the file"),
        ({"url": "sqlite:a", "url_env": "A"}, "give only one"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(table, message, tmp_path):
    with pytest.raises(ConfigError) as raised:
        location.check(config_of(tmp_path, **table))
    assert message in str(raised.value)
    assert PASSWORD not in str(raised.value)


def test_the_url_may_be_in_a_file_as_people_save_it(tmp_path):
    url = f"postgresql://u@db.example:6432/gate?password={PASSWORD}"
    (tmp_path / "url").write_bytes(f"\ufeff{url}\r\n\r\n".encode())
    database = location.locate(config_of(tmp_path, url_file="url"))
    assert database.url == "postgresql://u@db.example:6432/gate"


ACTS = st.sampled_from(["pass", "pass", "block", "die", "twice", "sweep"])


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(0, 6), ACTS), max_size=30))
def test_a_counter_agrees_with_a_list_of_times(url, monkeypatch, steps):
    monkeypatch.setattr(counters, "_PRUNED_AT_ONCE", 2)
    monkeypatch.setattr(sweeper, "_SMALL_TOTAL", 1)
    counter, now, model = os.urandom(16), 0.0, []
    with connected(url) as db:
        db.prepare()
        for number, (seconds, act) in enumerate(steps):
            now += seconds
            hit = Hit(counter, str(number), lease_ends=now + 3, window_ends=now + 10)
            total = 1 + sum(expires > now for expires in model)
            for _ in range(2 if act == "twice" else 1):  # As after a commit with no receipt.
                assert counters.lease(db, hit, now) == total
            if act == "block":
                counters.take_out(db, hit)
            elif act == "die":
                model.append(hit.lease_ends)
            else:
                for _ in range(2 if act == "twice" else 1):
                    counters.confirm(db, hit, now)
                model.append(hit.window_ends)
            if act == "sweep":
                now += seconds * 2
                sweeper._sweep_once(db, now)


def test_expired_conversations_are_deleted_and_their_space_is_used_again(url):
    async def rounds():
        clock = expiry.Clock()
        store = Store(location.locate(config_of(url=url)), timeout=30, clock=clock)
        sizes = []
        for first in 0, 300, 600:
            await expiry.fill(store, range(first, first + 300))
            await sweeper.sweep(store)
            assert await expiry.expired_rows(store, clock.now + 2 * expiry.WEEK) == 4 * 300
            clock.now += 2 * expiry.WEEK
            await sweeper.sweep(store)
            assert await expiry.expired_rows(store, clock.now) == 0
            if url.startswith("sqlite"):
                pages = store.submit(lambda db: db.rows("PRAGMA page_count"), atomic=False)
                sizes += (await pages)[0]
        await store.aclose()
        return sizes

    sizes = asyncio.run(rounds())
    assert sizes == [] or sizes[-1] < sizes[0] * 1.25


def test_replay_has_a_store_of_its_own_on_the_recorded_clock(rig):
    rig.plugin(
        "p",
        """
        @plugin.guard("before_tool_call")
        def limit(event):
            return block("too soon") if event.count("n", per=60) > 1 else None
        """,
    )
    rig.write("hookgate.toml", CONFIG)
    record = {"type": "decision", "version": 1, "event_id": "e", "hook": "before_tool_call"}
    record |= {"conversation": None, "reason": "", "plugin": None, "failure": None}
    record |= {"rewritten": False, "microseconds": 0, "trace": [], "payload": tool_call()}
    events = [
        ("00:00", "a", "pass"),
        ("00:59", "a", "block"),
        ("00:59", "b", "pass"),
        ("01:01", "a", "pass"),
    ]
    lines = [
        json.dumps(record | {"time": f"2026-01-01T00:{time}Z", "host": host, "outcome": outcome})
        for time, host, outcome in events
    ]
    result = rig.cli("replay", "-", input="\n".join(lines))
    assert result.returncode == 0, result.stdout + result.stderr
    assert not list(rig.dir.glob("hookgate.db*"))


def test_under_overload_the_oldest_event_goes_first_and_late_work_is_undone():
    async def run():
        store = Store(Sqlite(None), timeout=30)
        order, release = [], threading.Event()

        def slow(db):
            db.change("UPDATE hookgate_schema SET probed = 7")
            order.append("slow")
            release.wait()

        await store.submit(lambda db: None, atomic=True)
        with pytest.raises(StoreError):
            await store.submit(slow, atomic=True, timeout=0.2)
        store.error = None
        jobs = [
            store.submit(lambda db, since=since: order.append(since), atomic=False, since=since)
            for since in (3, 1, 2)
        ]
        release.set()
        await asyncio.gather(*jobs)
        rows = await store.submit(
            lambda db: db.rows("SELECT probed FROM hookgate_schema"), atomic=False
        )
        await store.aclose()
        return order[-3:], rows

    assert asyncio.run(run()) == ([1, 2, 3], [(0,)])
