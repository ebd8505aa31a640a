"""The plugins that the broker starts."""

import asyncio
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from hookgate import AsyncClient
from rig import is_gone, tool_call, wait_until

HOOK = "before_tool_call"
ENTRY = '[plugins.p]\nscript = "p.py"\n'
RUNS = f"""
@plugin.guard("{HOOK}")
{{}}def run(event):
    exec(event.parameters.get("code", ""), globals())
"""


def restarted(rig, pid):
    status = wait_until(lambda: (s := rig.status("p"))["restarts"] and s["state"] == "up" and s)
    assert is_gone(pid)
    assert rig.client().emit(HOOK, tool_call(), timeout=10).proceed
    return status


def test_a_killed_plugin_is_started_again(rig):
    rig.plugin("p", RUNS.format(""))
    rig.serve(ENTRY)
    [pid] = rig.status("p")["pids"]
    os.kill(pid, signal.SIGKILL)
    assert restarted(rig, pid)["exit_code"] == -9


def test_a_crash_loop_backs_off_and_shows_its_exit_code_and_last_lines(rig):
    rig.write("p.py", "import sys; print('[red]no key\\x1b', file=sys.stderr); sys.exit(3)")
    broker = rig.serve(ENTRY, wait="listening")
    status = wait_until(lambda: (s := rig.status("p"))["restarts"] > 4 and s)
    assert (status["state"], status["exit_code"]) == ("crash_loop", 3)
    shown = rig.cli("status").stdout
    assert "exited with 3" in shown
    assert "[red]no key\\x1b" in shown
    assert "[p] [red]no key\\x1b" in broker.log
    lines = [line for line in broker.log.splitlines() if "again after" in line]
    delays = [float(line.split()[-2]) for line in lines]
    assert delays[3] > delays[0]


@pytest.mark.parametrize(
    ("prefix", "code", "count"),
    [
        ("", "import signal; os.kill(os.getpid(), signal.SIGSTOP)", 1),
        ("async ", "time.sleep(1000)", 1),
        ("", "time.sleep(1000)", 1024),
    ],
    ids=["stopped", "blocked event loop", "all threads stuck"],
)
def test_a_hung_plugin_is_detected_and_replaced(rig, prefix, code, count):
    rig.plugin("p", RUNS.format(prefix))
    rig.serve(f"[broker]\nhang_timeout = 1\n{ENTRY}timeout = 2")
    [pid] = rig.status("p")["pids"]

    async def hang():
        async with AsyncClient(rig.address) as gate:
            while "it has hung" not in rig.brokers[0].log:
                emits = [gate.emit(HOOK, tool_call(code=code)) for _ in range(count)]
                assert not any(decision.proceed for decision in await asyncio.gather(*emits))
                await asyncio.sleep(0.2)

    asyncio.run(asyncio.wait_for(hang(), 60))
    restarted(rig, pid)
    assert "disconnected: it has hung" in rig.brokers[0].log


def test_a_plugin_that_never_connects_is_replaced(rig):
    config = '[broker]\nstart_timeout = 0.3\n[plugins.p]\ncommand = ["sleep", "1000"]'
    broker = rig.serve(config, wait="it has not connected within 0.3 s")
    broker.wait_for("exited with -9")
    wait_until(lambda: broker.log.count("it has not connected") >= 2)  # The next process.


def test_a_plugin_over_its_memory_is_replaced(rig):
    rig.plugin("p", RUNS.format(""))
    rig.serve(f"{ENTRY}max_memory = 200_000_000")
    [pid] = rig.status("p")["pids"]
    rig.client().emit(HOOK, tool_call(code="hoard = b'x' * 250_000_000"))
    assert "max_memory" in restarted(rig, pid)["last_output"][-1]


def test_a_plugin_gets_a_minimal_environment_and_its_own(rig):
    rig.plugin("p", RUNS.format("") + "note(json.dumps(dict(os.environ)))")
    rig.serve(
        f'{ENTRY}env = {{ MINE = "1" }}', env={"API_KEY": "s", "HOOKGATE_TOKEN": "the broker's"}
    )
    env = json.loads(rig.notes()[0])
    own = {name for name in env if name.startswith("HOOKGATE_")}
    assert env.keys() - own == {"PATH", "HOME", "LANG", "PYTHONUNBUFFERED", "MINE"}
    assert env["HOOKGATE_TOKEN"] != "the broker's"


def test_output_and_log_lines_appear_once_under_the_plugins_id(rig):
    rig.plugin("p", RUNS.format(""))
    broker = rig.serve(ENTRY)
    rig.client().emit(
        HOOK, tool_call(code="print('printed'); plugin.logger.warning('%d logged', 1)")
    )
    broker.wait_for("[p] printed")
    broker.wait_for("WARNING [p] 1 logged")
    assert broker.log.count("logged") == 1


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_plugins_and_their_children_go_away_with_the_broker(rig, stop):
    children = """
        import subprocess
        note(os.getpid())
        note(subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 1000"]).pid)
    """
    if stop == signal.SIGTERM:
        children += '    note(subprocess.Popen(["sleep", "1000"], start_new_session=True).pid)'
    rig.plugin("p", RUNS.format("") + "if True:" + children)
    broker = rig.serve(ENTRY)
    broker.send_signal(stop)
    assert broker.wait() == (0 if stop == signal.SIGTERM else -9)
    assert len(rig.notes()) > 1
    wait_until(lambda: all(is_gone(int(pid)) for pid in rig.notes()))


@pytest.mark.parametrize("beside", ["with_fork", "with_asyncio"])
def test_starting_processes_under_load_works_and_prints_nothing(rig, beside):
    """Not both at once: uvloop would run its fork handler in the other thread's child."""
    body = f"""
    import subprocess

    @plugin.guard("{HOOK}")
    def with_subprocess(event):
        subprocess.run(["true"], check=True)

    def with_fork(event):
        subprocess.run(["true"], check=True, preexec_fn=os.getpid)

    async def with_asyncio(event):
        assert await (await asyncio.create_subprocess_exec("true")).wait() == 0

    plugin.guard("{HOOK}")({beside})
    """
    rig.plugin("p", body)
    broker = rig.serve(f"[broker]\nevent_timeout = 60\n{ENTRY}timeout = 60")
    gate = rig.client()
    with ThreadPoolExecutor(5) as threads:
        restart = threads.submit(rig.cli, "plugin", "restart", "p")
        assert all(threads.map(lambda _: gate.emit(HOOK, tool_call()).proceed, range(150)))
    assert restart.result().returncode == 0
    assert "[p]" not in broker.log
    assert all(line[:2] == "20" for line in broker.log.splitlines())
