"""The outbox, with lists for frames."""

import asyncio

from hypothesis import given
from hypothesis import strategies as st

from hookgate._protocol.wire import FRAME_BYTES
from hookgate._transport.outbox import FRAMES_AHEAD, Outbox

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
