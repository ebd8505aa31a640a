"""What a reload notices, and what a refused one leaves behind."""

import asyncio
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

import raw
from access.keys import GUARD
from cluster.traffic import is_right
from hookgate.v1 import admin_pb2, admin_pb2_grpc
from hookgate_broker import Broker, ConfigError
from hookgate_broker.config.model import PluginTable
from rig import HOOKGATE, is_gone, tool_call, wait_until

OLD = '[plugins.old]\nscript = "old.py"'
NEW = '[plugins.new]\nscript = "new.py"'
HELD = """
import os, time
open("held", "w").close()
while not os.path.exists("go"): time.sleep(0.01)
"""
PATIENT = "[broker]\ntimeout = 60\nevent_timeout = 60\n"
STRICT = """
@plugin.guard("before_tool_call", tool_kinds="shell")
async def strict(event):
    return None if plugin.settings.get("lax") else block(plugin.id)

@plugin.on_settings
def started(settings):
    note(os.getpid())
"""
LAX = OLD + "\nsettings = { lax = true }"


def held_reload(rig, config, mode="shadow"):
    """Begins a reload that lasts until there is a file named go. Then new.py runs on.

    In shadow mode no event can be waiting for new.py, which would hide what is in force meanwhile.
    """
    script = rig.dir / "new.py"
    rig.write("new.py", HELD + (script.read_text() if script.exists() else ""))
    rig.write("hookgate.toml", f"{PATIENT}{config}\n{NEW}\nmode = {mode!r}")
    reload = rig.start(*HOOKGATE, "reload")
    wait_until(lambda: (rig.dir / "held").exists() or reload.poll() is not None)
    assert reload.poll() is None, reload.log
    return reload


def reasons(rig):
    gate, event = rig.client(), tool_call(command="ls")
    return {gate.emit("before_tool_call", event).reason for _ in range(4)}


def refused_reload(rig, script="raise SystemExit(1)"):
    rig.write("new.py", script)
    rig.write("hookgate.toml", NEW)
    result = rig.cli("reload")
    assert result.returncode == 2, result.stderr
    return result.stderr


@pytest.mark.parametrize(
    "config",
    [
        "",
        OLD + '\nmode = "shadow"',
        OLD + '\nhooks = ["message_sending"]',
        OLD + '\n[tools.exec]\nkind = "other"',
        OLD + '\n[hosts.only]\ntoken_file = "token"',
        LAX,
    ],
)
def test_a_refused_config_is_never_in_force(rig, config):
    rig.plugin("old", STRICT)
    rig.write("token", "t" * 32).chmod(0o600)
    broker = rig.serve(PATIENT + OLD)
    before = rig.status("old")["pids"]
    reload = held_reload(rig, config)
    if config == LAX:
        wait_until(lambda: broker.log.count("plugin 'old' connected") == 2)
    assert reasons(rig) == {"old"}
    assert reload.poll() is None
    rig.write("go", "")
    assert reload.wait() == 2
    assert reasons(rig) == {"old"}
    assert [pid for pid in map(int, rig.notes()) if not is_gone(pid)] == before


def test_a_service_keeps_its_stream_and_credential_through_a_refused_reload(rig):
    rig.write("token", "t" * 32).chmod(0o600)
    broker = rig.serve(
        PATIENT + '[plugins.old]\ntoken_file = "token"\nreplicas = 2', wait="listening"
    )
    script, env = rig.plugin("old", STRICT), {"HOOKGATE_TOKEN_FILE": "token"}
    services = [rig.service(script, env)]
    reload = held_reload(rig, "")
    services.append(rig.service(script, env))
    rig.write("go", "")
    assert reload.wait() == 2
    assert reasons(rig) == {"old"}
    assert [service.poll() for service in services] == [None, None]
    assert "disconnected" not in broker.log


@pytest.mark.parametrize("action", ["restart", "disable", "remove"])
def test_an_admin_can_act_while_a_reload_waits(rig, action):
    rig.plugin("old", STRICT)
    rig.plugin("new", 'plugin.guard("pay")(lambda event: block("new"))')
    broker = rig.serve(PATIENT + OLD)
    reload = held_reload(rig, LAX + '\n[hooks.pay]\nverdicts = ["block"]', "enforce")
    wait_until(lambda: broker.log.count("plugin 'old' connected") == 2)
    assert rig.cli("plugin", action, "old").returncode == 0
    assert reasons(rig) == {"old" if action == "restart" else ""}
    rig.write("go", "")
    assert reload.wait() == 0
    assert reasons(rig) == {""}
    assert rig.client().emit("pay", {}).reason == "new"
    old = rig.status("old")
    assert (old["state"], len(old["pids"])) == (
        ("disabled", 0) if action == "disable" else ("up", 1)
    )


def test_stopping_does_not_wait_for_a_reload(rig):
    broker = rig.serve("")
    reload = held_reload(rig, "")
    broker.send_signal(signal.SIGTERM)
    assert broker.wait(20) == 0
    assert reload.wait() != 0


def test_a_plugin_that_a_refused_reload_dropped_goes_on_in_the_same_process(rig):
    script = rig.plugin("old", GUARD)
    rig.serve(OLD)
    before = rig.status("old")["pids"]
    script.unlink()
    refused_reload(rig)
    assert [(p["id"], p["pids"]) for p in rig.status()["plugins"]] == [("old", before)]
    assert is_right(rig.client(), 0)
    assert is_right(rig.client(), 1)


def test_a_plugin_that_a_refused_reload_dropped_stays_disabled(rig):
    rig.write("old.py", "raise SystemExit(1)")
    rig.serve(OLD, wait="listening")
    rig.cli("plugin", "disable", "old")
    refused_reload(rig)
    assert rig.status("old")["state"] == "disabled"
    assert rig.client().emit("before_tool_call", tool_call()).proceed


def test_the_reason_arrives_however_much_the_plugin_printed(rig):
    rig.serve("")
    reason = refused_reload(rig, 'print(("机" * 1000 + "\\n") * 9)\nraise SystemExit("the cause")')
    assert "plugin 'new' exited with 1" in reason
    assert reason.endswith("the cause\nThe old config goes on.\n")


def test_a_reload_is_refused_cleanly_after_its_admin_has_left(rig):
    broker = rig.serve("")
    rig.write("new.py", HELD)
    rig.write("hookgate.toml", NEW)
    with raw.channel(rig.address) as channel:
        admin = admin_pb2_grpc.AdminServiceStub(channel)
        call = admin.Reload.future(admin_pb2.ReloadRequest())
        wait_until((rig.dir / "held").exists)
        call.cancel()
        admin.Status(admin_pb2.StatusRequest())  # Follows the cancellation on the connection.
    rig.write("go", "")
    broker.wait_for("reload_refused")
    broker.terminate()
    assert broker.wait() == 0
    assert "never retrieved" not in broker.log


@pytest.mark.parametrize(
    ("before", "after"), [({"n": 1}, {"n": True}), ({"a": 1, "b": 2}, {"b": 2, "a": 1})]
)
def test_settings_that_only_python_finds_equal_need_a_new_process(before, after):
    assert (
        PluginTable(settings=before).restart_key == PluginTable(settings=dict(before)).restart_key
    )
    assert PluginTable(settings=after).restart_key != PluginTable(settings=before).restart_key


def test_an_event_in_flight_keeps_to_the_config_that_it_began_under(rig):
    body = """
    @plugin.guard("before_tool_call", priority=int(plugin.id == "a"))
    async def check(event):
        while event.tool_name == "slow" and not os.path.exists("go"):
            pathlib.Path("held").touch()
            await asyncio.sleep(0.01)
        return block(plugin.id) if plugin.settings["strict"] == plugin.id else None
    """

    def config(strict):
        entry = '[plugins.{0}]\nscript = "{0}.py"\nsettings = {{ strict = "{1}" }}\n'
        return PATIENT + entry.format("a", strict) + entry.format("b", strict)

    rig.plugin("a", body)
    rig.plugin("b", body)
    broker = rig.serve(config("b"))
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(rig.client().emit, "before_tool_call", tool_call("slow"))
        wait_until((rig.dir / "held").exists)
        rig.write("hookgate.toml", config("a"))
        broker.send_signal(signal.SIGHUP)
        wait_until(lambda: reasons(rig) == {"a"})
        rig.write("go", "")
        assert slow.result().reason == "b"


def test_a_new_process_that_connects_and_then_dies_gets_the_config_refused(rig):
    rig.plugin("old", "if os.path.exists('die'): sys.exit(3)" + STRICT)
    rig.plugin("new", STRICT)
    rig.write("new.py", HELD + (rig.dir / "new.py").read_text())
    config = rig.write("hookgate.toml", PATIENT + OLD)

    async def main():
        # Embedded, since only the supervisor knows when it has seen a staged process come up.
        async with Broker(config) as broker:
            await broker.ready(timeout=60)
            supervisor = broker._control.supervisor
            [in_service] = supervisor.slots()

            def staged():
                return [s for s in supervisor.slots() if s is not in_service and s.is_up]

            rig.write("hookgate.toml", f'{PATIENT}{LAX}\n{NEW}\nmode = "shadow"')
            reload = asyncio.create_task(broker.reload())
            [slot] = await asyncio.to_thread(wait_until, staged)
            rig.write("die", "")
            os.kill(slot.child.pid, signal.SIGKILL)
            await asyncio.to_thread(wait_until, lambda: slot.history.exit_code == 3)
            rig.write("go", "")
            with pytest.raises(ConfigError, match="'old' exited with 3"):
                await reload
            assert (await broker.emit("before_tool_call", tool_call())).reason == "old"

    asyncio.run(main())


def test_a_plugin_that_is_enabled_during_a_reload_is_not_taken_on_untried(rig):
    rig.plugin("old", STRICT)
    rig.plugin("new", STRICT)
    rig.serve(PATIENT + OLD)
    assert rig.cli("plugin", "disable", "old").returncode == 0
    reload = held_reload(rig, LAX)
    assert rig.cli("plugin", "enable", "old").returncode == 0
    rig.write("go", "")
    assert reload.wait(60) == 2
    assert "reload again" in reload.log
    assert reasons(rig) == {"old"}


def test_what_an_old_process_matched_does_not_speak_for_a_new_one(rig):
    body = """
    @plugin.guard("before_tool_call", match=os.environ.get("T") or sys.exit(3))
    def check(event): pass
    """
    rig.plugin("old", body)
    rig.serve(OLD + '\nenv = { T = "other" }')
    assert rig.cli("plugin", "disable", "old").returncode == 0
    rig.write("hookgate.toml", OLD + "\ntimeout = 0.1")  # Without T, it cannot start.
    assert rig.cli("reload").returncode == 0
    assert rig.cli("plugin", "enable", "old").returncode != 0
    assert rig.client().emit("before_tool_call", tool_call()).failure == "unavailable"
