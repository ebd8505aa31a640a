"""The outbox, with lists for frames."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookgate._client import pacing
from hookgate._protocol.wire import FRAME_BYTES
from hookgate._transport.outbox import FRAMES_AHEAD, Outbox
from hookgate.v1 import host_pb2

ACTIONS = st.sampled_from([0, FRAME_BYTES // 3, 2 * FRAME_BYTES, "seal", "read", "wait"])


@given(st.lists(ACTIONS, max_size=40))
def test_items_arrive_once_and_in_order_and_a_writer_that_pauses_has_asked_for_a_receipt(actions):
    async def main():
        asked, frames, items, read = [], [], [], 0
        outbox = Outbox(list, asked.append)

        async def write(frame):
            frames.append(list(frame))
            assert frame
            assert len(frames) - read <= FRAMES_AHEAD
            assert (frame in asked) == (len(frames) - read == FRAMES_AHEAD)
            await asyncio.sleep(0)

        pump = asyncio.create_task(outbox.pump(write))
        for number, action in enumerate(actions):
            if action == "seal":
                outbox.seal()
            elif action == "read":
                outbox.acknowledge(read := len(frames))
            elif action == "wait":
                await asyncio.sleep(0)
            else:
                outbox.frame(action).append(number)
                items.append(number)
        outbox.close()
        while not pump.done():
            if asked and frames[-1] == asked[-1]:
                outbox.acknowledge(read := len(frames))
            await asyncio.sleep(0)
        await pump
        assert [item for frame in frames for item in frame] == items
        assert outbox.size == 0

    asyncio.run(asyncio.wait_for(main(), 10))


@pytest.mark.parametrize("release", ["a decision", "a full frame", "time"])
def test_events_share_a_frame_while_two_frames_are_undecided(monkeypatch, release):
    monkeypatch.setattr(pacing, "_GAP_SECONDS", 60)

    async def main():
        undecided, frames = set(), []
        outbox = Outbox(host_pb2.EmitStreamRequest, pacing=pacing.Pacer(undecided))

        async def write(frame):
            frames.append([event.id for event in frame.events])

        pump = asyncio.create_task(outbox.pump(write))
        for number in range(1, 6):
            undecided.add(number)
            outbox.frame().events.add(id=number)
            await asyncio.sleep(0.001)
        assert frames == [[1], [2]]
        if release == "a full frame":
            outbox.seal()
        else:
            if release == "a decision":
                undecided.remove(1)
            else:
                monkeypatch.setattr(pacing, "_GAP_SECONDS", 0.05)
            outbox.acknowledge(2)
        while len(frames) < 3:
            await asyncio.sleep(0.001)
        assert frames[2] == [3, 4, 5]
        pump.cancel()

    asyncio.run(asyncio.wait_for(main(), 10))


@pytest.mark.parametrize(
    ("undecided", "gaps"),
    [({9}, 0), ({8, 9}, 1), ({7, 8, 9}, 2), (set(range(10)), 4), ({5, 6, 7, 9}, 0), (set(), 0)],
)
def test_the_wait_grows_with_the_latest_frames_that_are_undecided(monkeypatch, undecided, gaps):
    monkeypatch.setattr(pacing, "_GAP_SECONDS", 1000)
    pacer = pacing.Pacer(undecided)
    for number in range(10):
        frame = host_pb2.EmitStreamRequest()
        frame.events.add(id=number)
        pacer.writing(frame)
    assert round(pacer.delay() / 1000) == gaps
