import signal
import time

import pytest

from cluster.fleet import Member, guard, host
from cluster.traffic import Traffic, fault, is_right
from rig import tool_call, wait_until


@pytest.fixture
def pair(rig):
    return Member(rig).start(), Member(rig).start()


@pytest.mark.soak
def test_a_rolling_restart_under_load_fails_no_event(rig, pair):
    guard(rig, *pair)
    guard(rig, *pair)
    with Traffic(host(rig, *pair), host(rig, *reversed(pair))) as traffic:
        for member in pair * 2:
            member.stop()
            traffic.flow()
            member.start()
            wait_until(lambda member=member: member.ready)
            traffic.flow()


def test_a_client_uses_the_first_broker_until_it_dies(rig, pair):
    first, second = pair
    guard(rig, *pair)
    client = host(rig, *pair)
    assert is_right(client)
    first.kill()
    # An event sent before the client has noticed is blocked, since it may have been half decided.
    assert sum(not is_right(client) for _ in range(20)) <= 1
    assert second.decisions >= 19
    assert is_right(host(rig, *pair))


def test_a_hung_broker_is_left_and_then_passed_over(rig, pair):
    first, second = pair
    guard(rig, *pair)
    client = host(rig, *pair, timeout=2)
    wait_until(lambda: is_right(client))
    hung, other = pair if first.decisions else (second, first)
    hung.process.send_signal(signal.SIGSTOP)
    assert "no decision came in time" in fault(client, 0)
    assert is_right(client)
    assert is_right(host(rig, hung, other, timeout=5, connect_timeout=60))


def test_a_client_prefers_a_ready_broker_and_follows_readiness(rig, pair):
    first, second = pair
    client = host(rig, *pair, connect_timeout=20)
    plugin = guard(rig, second)
    assert is_right(client)
    guard(rig, first)
    plugin.terminate()
    wait_until(lambda: not second.ready)
    wait_until(lambda: client.emit("before_tool_call", tool_call(), timeout=1).proceed)
    assert first.decisions >= 1


def test_a_client_that_found_no_broker_ready_moves_to_one_that_becomes_so(rig, pair):
    client = host(rig, *pair, timeout=1)
    wait_until(lambda: client.emit("before_tool_call", tool_call()).failure == "unavailable")
    guard(rig, pair[1] if pair[0].decisions else pair[0])
    wait_until(lambda: is_right(client))


def test_with_every_broker_down_the_block_names_each(rig):
    members = Member(rig), Member(rig)
    decision = host(rig, *members, connect_timeout=1).emit("before_tool_call", tool_call())
    assert (decision.outcome, decision.failure) == ("block", "broker_unavailable")
    assert all(member.address in decision.reason for member in members)


def test_a_broker_is_found_by_the_first_event_after_an_outage(rig):
    member = Member(rig).start()
    guard(rig, member)
    client = host(rig, member)
    assert is_right(client)
    member.kill()
    until = time.monotonic() + 5  # By now gRPC's own backoff would outlast connect_timeout.
    while time.monotonic() < until:
        assert not is_right(client)
    member.start()
    assert fault(client, 0) is None
