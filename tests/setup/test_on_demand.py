"""A hook that names a config starts the broker."""

import os
import signal
import sys

import psutil
import pytest

from rig import is_gone, wait_until
from setup.machine import CONFIG, refusal

BLOCKED = "hookgate blocked this call: not this one"


@pytest.fixture
def rebooted(machine):
    """It was set up, and then lost its broker."""
    machine.configure()
    assert machine.cli("start").returncode == 0
    machine.cli("install", "claude-code", "--config", machine.config, "--timeout", "80")
    machine.kill_brokers()
    return machine


def starts(machine, text):
    return (machine.run_folder / "broker.log").read_text().count(text)


def test_thirty_hooks_start_one_broker_over_stale_sockets_and_all_get_a_decision(rebooted):
    assert (rebooted.dir / ".hookgate/gate.sock.http").is_socket()
    # The plugin starts more slowly than an event may wait for it.
    rebooted.write(rebooted.config, f"{CONFIG}timeout = 2\n")
    script = rebooted.dir / "policy.py"
    script.write_text(f"import time; time.sleep(2.2)\n{script.read_text()}")
    hooks = [rebooted.begin_call(command) for command in ["ls", "forbidden"] * 15]
    assert [refusal(hook) for hook in hooks] == ["", BLOCKED] * 15
    assert len(rebooted.background_brokers()) == 1
    assert starts(rebooted, "listening on") == 2
    assert starts(rebooted, "cannot start") == 0


def test_the_broker_takes_nothing_from_the_agent_and_outlives_it(rebooted):
    project = rebooted.write("project/hookgate.toml", "").parent
    for module in "grpc", "click", "hookgate_broker/__init__":
        rebooted.write(f"project/{module}.py", "raise SystemExit('from the project')")
    env = {
        "HOME": str(project),
        "PATH": str(project),
        "PYTHONPATH": str(project),
        "HOOKGATE_CONFIG": str(project / "hookgate.toml"),
        "HOOKGATE_ADDRESS": f"unix:{project}/other.sock",
        "AGENT_KEY": "private",
    }

    def agents_signals():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGUSR1])
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)

    reader, writer = os.pipe()
    hook = rebooted.begin_call(
        "forbidden",
        line=f"exec {rebooted.hook_line}",
        env=env,
        cwd=project,
        umask=0,
        pass_fds=[writer],
        preexec_fn=agents_signals,
        start_new_session=True,
    )
    os.close(writer)
    assert refusal(hook) == BLOCKED
    assert os.read(reader, 1) == b""
    os.close(reader)
    broker = rebooted.broker
    assert broker.cwd() == str(rebooted.config.parent)
    assert broker.environ() == rebooted.env
    assert hook.pid not in (os.getpgid(broker.pid), os.getsid(broker.pid))
    if sys.platform == "linux":
        with open(f"/proc/{broker.pid}/status") as file:
            status = dict(line.split(":", 1) for line in file)
        assert status["Umask"].strip() == "0077"
        assert not int(status["SigIgn"], 16) >> (signal.SIGUSR2 - 1) & 1
    broker.terminate()
    wait_until(lambda: is_gone(broker.pid))


def test_an_agent_that_kills_its_hook_during_the_start_does_not_end_the_start(rebooted):
    script = rebooted.dir / "policy.py"
    wait = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.02)\n"
    script.write_text(wait + script.read_text())
    hook = rebooted.begin_call(start_new_session=True)

    def has_started_its_plugin():
        try:
            return any(len(one.children()) > 1 for one in rebooted.background_brokers())
        except psutil.NoSuchProcess:  # The process that forks the broker ends at once.
            return False

    wait_until(has_started_its_plugin)
    broker = rebooted.broker
    assert broker not in psutil.Process(hook.pid).children(recursive=True)
    os.killpg(hook.pid, signal.SIGKILL)
    hook.communicate()
    impatient = rebooted.hook_line.replace("--timeout 80", "--timeout 2")
    assert "run `hookgate logs`" in rebooted.call(line=impatient)
    rebooted.write(".hookgate/go", "")
    assert rebooted.call("forbidden") == BLOCKED
    assert rebooted.broker == broker


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[plugins.policy\n", "hookgate.toml: Expected ']'"),
        ('[plugins.a]\nbuiltin = "shel"\n', "plugins.a: unknown builtin 'shel'"),
        ('[plugins.a]\nbuiltin = "paths"\nsettings = { no_reed = [] }\n', "no_reed"),
    ],
)
def test_a_broker_that_cannot_start_is_tried_once_and_gives_the_cause(rebooted, config, cause):
    rebooted.write(rebooted.config, config)
    hooks = [rebooted.begin_call() for _ in range(3)]
    for reason in [*map(refusal, hooks), rebooted.call()]:
        assert cause in reason
        assert "run `hookgate setup`" in reason
    assert starts(rebooted, "cannot start:") == 1
    assert not rebooted.background_brokers()
    rebooted.write(rebooted.config, CONFIG)  # An edit ends the pause between tries.
    assert rebooted.call("forbidden") == BLOCKED


def test_a_broker_that_dies_without_a_word_of_its_own_is_quoted_from_the_log(rebooted):
    site = rebooted.write("site/grpc.py", "raise ImportError('libstdc++ is missing')").parent
    rebooted.write(rebooted.run_folder / "environment.json", f'{{"PYTHONPATH": "{site}"}}')
    assert "ImportError: libstdc++ is missing" in rebooted.call()
    assert "ImportError: libstdc++ is missing" in rebooted.call()
    assert starts(rebooted, "Traceback") == 1


def test_every_refusal_from_a_broken_set_up_says_what_to_run(rebooted):
    line = rebooted.hook_line
    assert "hookgate setup" in rebooted.call(line=line.replace("hookgate-hook", "moved", 1))
    without_config = line.replace(f"--config {rebooted.config}", "")
    assert "Run `hookgate start`" in rebooted.call(line=without_config)

    rebooted.write(rebooted.config, f'[broker]\nlisten = "unix:new.sock"\n{CONFIG}')
    assert "new.sock, and this hook looks for it at" in rebooted.call()
    rebooted.kill_brokers()

    rebooted.write(rebooted.config, f"{CONFIG}timeout = 0.2\n")
    rebooted.write("policy.py", "raise SystemExit(1)")
    assert "run `hookgate doctor`" in rebooted.call()
    rebooted.kill_brokers()

    rebooted.run("rm", "-r", rebooted.config.parent)
    assert "No such file or directory. Run `hookgate setup`" in rebooted.call()


def test_a_bridge_starts_the_broker_with_one_command(rebooted):
    command = ["hookgate-hook", "start", "--config", "~/.hookgate/hookgate.toml"]
    assert rebooted.run(*command).returncode == 0
    broker = rebooted.broker
    assert rebooted.run(*command).returncode == 0
    assert rebooted.broker == broker
    rebooted.kill_brokers()
    rebooted.write(rebooted.config, "[")
    failed = rebooted.run(*command)
    assert (failed.returncode, "the broker cannot start" in failed.stderr) == (2, True)


def test_the_usual_call_loads_nothing_for_a_start(rebooted):
    def modules():
        hook = rebooted.begin_call(line=rebooted.hook_line.replace(" -S ", " -S -v ", 1))
        return hook.communicate()[1]

    assert "hookgate_hosts.background" in modules()
    assert "hookgate_hosts.background" not in modules()
