"""The threads of `def` handlers: every job runs once, and none waits for a job that is stuck."""

import math
import threading
import time
from functools import partial

from hypothesis import given, settings
from hypothesis import strategies as st

from hookgate._plugin import thread_pool
from hookgate._plugin.thread_pool import THREADS, Job, ThreadPool

PATIENCE = 60


def job(run, *, is_wanted=True, timeout=math.inf, deadline=math.inf):
    return Job(run, lambda: is_wanted, timeout, deadline)


def test_one_thread_runs_a_queue_of_quick_jobs_in_order(monkeypatch):
    monkeypatch.setattr(thread_pool, "_HEAD_START_SECONDS", PATIENCE)
    monkeypatch.setattr(thread_pool, "_SLOW_STREAK", math.inf)
    pool = ThreadPool()
    all_submitted = threading.Event()
    done = threading.Event()
    ran = []

    def run(number):
        all_submitted.wait()
        time.sleep(0)  # As any system call does, this lets other threads run.
        ran.append((number, threading.get_ident()))

    for number in range(50):
        pool.submit(job(partial(run, number)))
    pool.submit(job(done.set))
    all_submitted.set()
    assert done.wait(PATIENCE)
    assert ran == [(number, ran[0][1]) for number in range(50)]


def test_jobs_that_wait_all_run_at_once_even_after_quick_ones():
    pool = ThreadPool()
    together = threading.Barrier(THREADS + 1)
    for _ in range(100):
        pool.submit(job(lambda: None))
    for _ in range(THREADS):
        pool.submit(job(together.wait))
    together.wait(PATIENCE)


def test_jobs_that_may_have_hung_let_more_start():
    pool = ThreadPool()
    release = threading.Event()
    done = threading.Event()
    for _ in range(THREADS + 5):
        pool.submit(job(release.wait, timeout=0.1))
    pool.submit(job(done.set))
    assert done.wait(PATIENCE)
    release.set()


POOL = ThreadPool(max_threads=4)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(["quick", "waits", "cancelled", "late", "pause"]), max_size=30))
def test_each_wanted_job_runs_once_and_no_other(kinds):
    ran = []
    ended = threading.Semaphore(0)

    def run(number):
        time.sleep(0.003 if kinds[number] == "waits" else 0)
        ran.append(number)
        ended.release()

    for number, kind in enumerate(kinds):
        if kind == "pause":
            time.sleep(0.002)
        deadline = 0 if kind == "late" else math.inf
        POOL.submit(job(partial(run, number), is_wanted=kind != "cancelled", deadline=deadline))
    wanted = [number for number, kind in enumerate(kinds) if kind not in ("cancelled", "late")]
    for _ in wanted:
        assert ended.acquire(timeout=PATIENCE)
    assert sorted(ran) == wanted
