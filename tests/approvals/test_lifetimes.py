"""Approvals through time, restarts, reloads and outages, on embedded brokers and each store."""

import asyncio
import contextlib
import json
import sqlite3
import time

import grpc
import pytest

from approvers import Approver, basic, entry
from hookgate import AsyncClient, Plugin, ask
from hookgate_broker import Broker
from hookgate_broker.config import passphrases
from hookgate_broker.errors import ConfigError
from hookgate_broker.testing import _attach
from rig import tool_call

HOOK = "before_tool_call"
CALL = tool_call("refund", "c", note="a private remark")


class Clock:
    def __init__(self):
        self.ahead = 0

    def __call__(self):
        return time.time() + self.ahead


def configure(rig, url="sqlite:hookgate.db", more=None):
    approvers = entry(rig, "dana") if more is None else more
    text = f'[store]\nurl = "{url}"\n[log]\npath = "log.jsonl"\n[plugins.p]\n{approvers}'
    rig.write("hookgate.toml", text)


@contextlib.asynccontextmanager
async def serving(rig, name="gate", clock=time.time):
    plugin = Plugin("p")

    @plugin.guard(HOOK)
    async def always(event):
        return ask("sure?", rule="r")

    address = f"unix:{rig.dir}/{name}.sock"
    async with Broker(rig.dir / "hookgate.toml", listen=address, _clock=clock) as broker:
        with contextlib.closing(_attach(broker._engine, plugin)):
            await broker.ready()
            yield broker


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


async def answer(broker, approval_id, choice="approve"):
    await asyncio.to_thread(Approver(broker.address, "dana").answer, approval_id, choice)


def test_a_wait_outlasts_its_broker_and_is_answered_on_another(rig, url):
    async def main():
        async with AsyncClient(rig.address, connect_timeout=30) as gate:
            async with serving(rig) as first:
                waiting = asyncio.create_task(gate.emit(HOOK, CALL, wait=50))
                await until(lambda: first._engine.waiting.count)
            async with serving(rig) as second, serving(rig, "other") as other:
                await until(lambda: second._engine.waiting.count)
                [approval] = await asyncio.to_thread(Approver(other.address, "dana").open)
                await answer(other, approval.id)
                assert (await waiting).approved_by == "dana"

    configure(rig, url)
    asyncio.run(main())


def test_approvals_and_grants_expire(rig, url):
    async def main():
        clock = Clock()
        async with serving(rig, clock=clock) as broker:
            waiting = asyncio.create_task(broker.emit(HOOK, CALL, wait=50))
            await until(lambda: broker._engine.waiting.count)
            clock.ahead += 3600
            expired = await waiting
            assert (expired.outcome, expired.approval_state) == ("block", "expired")
            with pytest.raises(grpc.RpcError, match="already expired"):
                await answer(broker, expired.approval_id)

            await answer(broker, (await broker.emit(HOOK, CALL, wait=0)).approval_id, "grant")
            clock.ahead += 3600
            granted = await broker.emit(HOOK, CALL)
            assert (granted.approved_by, granted.approval_id) == ("dana", None)
            clock.ahead += 7 * 3600
            assert (await broker.emit(HOOK, CALL)).outcome == "ask"
            closed = await broker._engine.approvals.list(closed=True)
            assert [approval.state for approval in closed.approvals] == ["expired"] * 2

    configure(rig, url)
    asyncio.run(main())
    records = map(json.loads, (rig.dir / "log.jsonl").read_text().splitlines())
    actions = [record["action"] for record in records if record["type"] == "approval"]
    assert actions == ["opened", "expired", "opened", "granted", "expired"]


def test_a_payload_leaves_the_disk_soon_after_its_approval_ends(rig):
    def is_on_disk():
        # In another process, since closing the file in this one would drop SQLite's locks.
        return rig.run("grep", "-rq", "private remark", ".").returncode == 0

    async def main():
        async with serving(rig) as broker:
            decision = await broker.emit(HOOK, CALL, wait=0)
            assert is_on_disk()
            await answer(broker, decision.approval_id, "deny")
            await until(lambda: not is_on_disk())

    configure(rig)
    asyncio.run(main())


def test_an_approval_is_for_one_caller(rig):
    async def main():
        async with serving(rig) as broker, AsyncClient(rig.address) as gate:
            decision = await broker.emit(HOOK, CALL, wait=0, caller="ci")
            await answer(broker, decision.approval_id, "grant")
            assert "there is no approval" in (await gate.wait_for_approval(decision, 50)).reason
            assert (await gate.emit(HOOK, CALL)).outcome == "ask"
            assert (await broker.emit(HOOK, CALL, caller="ci")).approval_state == "redeemed"

    configure(rig)
    asyncio.run(main())


def test_the_grants_of_a_removed_approver_are_not_listed(rig):
    async def main():
        async with serving(rig) as broker:
            await answer(broker, (await broker.emit(HOOK, CALL, wait=0)).approval_id, "grant")
            assert len(await broker._engine.approvals.grants()) == 1
            configure(rig, more=entry(rig, "bot"))
            await broker.reload()
            assert await broker._engine.approvals.grants() == []

    configure(rig)
    asyncio.run(main())


def test_adding_a_removed_approver_again_revives_no_grant(rig):
    async def main():
        async with serving(rig) as broker:
            await answer(broker, (await broker.emit(HOOK, CALL, wait=0)).approval_id, "grant")
            assert (await broker.emit(HOOK, CALL)).proceed
            for name in "bot", "dana":
                configure(rig, more=entry(rig, name))
                await broker.reload()
            assert await broker._engine.approvals.grants() == []
            assert (await broker.emit(HOOK, CALL)).outcome == "ask"

    configure(rig)
    asyncio.run(main())


@pytest.mark.parametrize("is_replaced", [False, True])
def test_an_approver_who_was_replaced_while_no_broker_ran_has_allowed_nothing(rig, is_replaced):
    async def main():
        async with serving(rig) as broker:
            await answer(broker, (await broker.emit(HOOK, CALL, wait=0)).approval_id, "grant")
        if is_replaced:
            rig.write("dana.token", "the-token-of-another-dana")
        async with serving(rig) as broker:
            assert bool(await broker._engine.approvals.grants()) is not is_replaced
            for call in CALL, tool_call("refund", "c", note="under the grant"):
                assert (await broker.emit(HOOK, call)).proceed is not is_replaced

    configure(rig)
    asyncio.run(main())


def test_closing_a_client_ends_its_wait(rig):
    async def main():
        async with serving(rig) as broker:
            async with AsyncClient(rig.address) as gate:
                waiting = asyncio.create_task(gate.emit(HOOK, CALL, wait=500))
                await until(lambda: broker._engine.waiting.count)
            assert (await asyncio.wait_for(waiting, 30)).approval_state == "open"

    configure(rig)
    asyncio.run(main())


def test_with_no_approver_an_ask_is_as_before_and_no_store_is_made(rig):
    async def main():
        async with serving(rig) as broker:
            decision = await broker.emit(HOOK, CALL, wait=50)
            assert (decision.outcome, decision.approval_id) == ("ask", None)

    configure(rig, more="")
    asyncio.run(main())
    assert not (rig.dir / "hookgate.db").exists()


def test_without_the_store_only_a_host_with_its_own_prompt_goes_on(rig):
    async def main():
        async with serving(rig) as broker:
            await answer(broker, (await broker.emit(HOOK, CALL, wait=0)).approval_id)
            broker._engine.store.timeout = 0.2
            with contextlib.closing(sqlite3.connect(rig.dir / "hookgate.db")) as database:
                database.execute("BEGIN IMMEDIATE")
                waited = await broker.emit(HOOK, CALL, wait=0)
                assert (waited.outcome, waited.failure) == ("block", "error")
                assert (await broker.emit(HOOK, CALL)).outcome == "ask"

    configure(rig)
    asyncio.run(main())


def test_a_passphrase_has_limited_attempts_and_ends_with_a_reload(rig):
    def status(passphrase, name="ann"):
        try:
            Approver(rig.address, authorization=basic(name, passphrase)).call("ListGrants")
        except grpc.RpcError as error:
            return error.code().name
        return "OK"

    def attempts():
        assert status("cafe\u0301: au lait") == "OK"
        assert status("caf\xe9: au lait", "nobody") == "UNAUTHENTICATED"
        assert [status("wrong") for _ in range(5)] == ["UNAUTHENTICATED"] * 5
        assert status("caf\xe9: au lait") == "RESOURCE_EXHAUSTED"

    async def main():
        async with serving(rig) as broker:
            sessions = broker._listeners._sessions
            identity = await sessions.log_in("ann", "caf\xe9: au lait")
            await asyncio.to_thread(attempts)
            # Guesses on the socket, which may be an agent's, leave the console open.
            assert await sessions.log_in("ann", "caf\xe9: au lait") == identity
            await broker.reload()
            assert sessions.is_current(identity)
            configure(rig, more=person("another passphrase"))
            await broker.reload()
            assert not sessions.is_current(identity)
            assert await asyncio.to_thread(status, "another passphrase") == "OK"

    def person(passphrase):
        return f'[approvers.ann]\npassphrase_hash = "{passphrases.hash_passphrase(passphrase)}"'

    configure(rig, more=person("caf\xe9: au lait"))
    asyncio.run(main())


def test_the_pause_after_wrong_passphrases_doubles_up_to_a_limit():
    attempts = passphrases.Attempts(lambda: 0.0)
    pauses = []
    for _ in range(12):
        attempts.count_as_wrong()
        pauses.append(attempts.seconds_to_wait)
    assert pauses == [0, 0, 0, 0, 15, 30, 60, 120, 240, 480, 900, 900]


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ('groups = ["security"]', "hookgate approver add ann"),
        ('passphrase_hash = "my own words"', "not an argon2 hash"),
        ('token_file = "t"\ngroups = ["two words"]', "groups"),
    ],
)
def test_a_bad_entry_is_refused(rig, table, problem):
    configure(rig, more=f"[approvers.ann]\n{table}")
    with pytest.raises(ConfigError, match=problem) as error:
        asyncio.run(Broker(rig.dir / "hookgate.toml").__aenter__())
    assert "my own words" not in str(error.value)
