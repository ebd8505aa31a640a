"""A process of ours gives freed memory back once it is quiet."""

import subprocess
import sys

import pytest

from hookgate._transport import heap

PROGRAM = """
import asyncio, time, psutil
from hookgate._transport import heap, process_tuning

heap._CHECK_SECONDS = 0.05
heap._WORK_SECONDS = 0

async def main():
    blocks = [b"x" * 100_000 for _ in range(500)]
    before = psutil.Process().memory_info().rss
    kept = blocks[::50] + blocks[-1:]  # glibc by itself frees only what lies above all of these.
    blocks.clear()
    async with asyncio.timeout(20):
        while psutil.Process().memory_info().rss > before - 30_000_000:
            await asyncio.sleep(0.05)

process_tuning.run(main())
"""


@pytest.mark.skipif(not heap.is_glibc(), reason="only glibc is told to trim")
def test_freed_memory_goes_back_to_the_system():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
