"""Stopping, reloading and the admin's actions."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from raw import RawPlugin
from rig import Load, is_gone, tool_call, wait_until

HOOK = "before_tool_call"
PATIENT = "[broker]\ntimeout = 60\nevent_timeout = 60\n"
WAITS = f"""
@plugin.on("{HOOK}", priority=1)
def waits(event):
    note("called")
    while not os.path.exists("go"):
        time.sleep(0.01)
"""
SAYS = f"""
@plugin.guard("{HOOK}")
async def says(event):
    return ask(plugin.settings.get("word", plugin.id))
"""


def entry(id, more=""):
    return f'[plugins.{id}]\nscript = "{id}.py"\n{more}\n'


def pids(rig):
    return {plugin["id"]: plugin["pids"] for plugin in rig.status()["plugins"]}


@pytest.mark.parametrize("stopped", ["broker", "plugin"])
def test_sigterm_finishes_the_events_in_flight(rig, stopped):
    rig.plugin("a", WAITS)
    broker = rig.serve(PATIENT + entry("a") + "[plugins.b]", wait="listening")
    observer = (
        f'plugin.observe("{HOOK}")(lambda event, decision: (time.sleep(0.1), note("observed")))'
    )
    service, gate = rig.service(rig.plugin("b", SAYS + observer)), rig.client()
    with ThreadPoolExecutor() as threads:
        waiting = [threads.submit(gate.emit, HOOK, tool_call()) for _ in range(3)]
        wait_until(lambda: len(rig.notes()) == 3)
        process = broker if stopped == "broker" else service
        process.terminate()
        if stopped == "broker":
            broker.wait_for("stopping")
        else:
            wait_until(lambda: rig.status("b")["state"] == "absent")
        rig.write("go", "")
        assert {(d.result().outcome, d.result().failure) for d in waiting} == {("ask", None)}
    assert process.wait() == 0
    assert rig.notes().count("observed") == 3


def test_a_reload_restarts_only_what_changed_and_fails_no_event(rig):
    for id in "abcd":
        rig.plugin(id, SAYS)
    rig.serve(PATIENT + entry("a") + entry("b") + entry("c"))
    before = pids(rig)
    changed = entry("a", "priority = -1") + entry("b", 'settings = { word = "B" }') + entry("d")
    with Load(rig) as load:
        rig.write("hookgate.toml", PATIENT + changed)
        result = rig.cli("reload")
    assert result.stdout == "reloaded: removed c, changed a, restarted b, added d\n"
    after = pids(rig)
    assert after["a"] == before["a"]
    assert is_gone(before["b"][0])
    assert is_gone(before["c"][0])
    assert {("ask", None, "a; b; c"), ("ask", None, "B; d; a")} <= load.seen
    assert {reason for *_, reason in load.seen} <= {"a; b; c", "b; d; a", "B; d; a"}


def test_a_separate_service_gets_its_new_settings_on_sighup(rig):
    broker = rig.serve(PATIENT + "[plugins.a]", wait="listening")
    rig.service(rig.plugin("a", SAYS))
    with Load(rig) as load:
        rig.write("hookgate.toml", PATIENT + '[plugins.a]\nsettings = { word = "new" }')
        broker.send_signal(signal.SIGHUP)
        wait_until(lambda: len(load.seen) > 1)
    assert load.seen == {("ask", None, "a"), ("ask", None, "new")}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("[plugins.a", "hookgate.toml: Expected"),
        (entry("missing"), "there is no file"),
        ("[limits]\npayload_bytes = 5", "can only be changed by restarting"),
    ],
)
def test_a_bad_config_is_refused_and_the_old_one_goes_on(rig, config, message):
    rig.plugin("a", SAYS)
    rig.serve(entry("a"))
    rig.write("hookgate.toml", config)
    result = rig.cli("reload")
    assert (result.returncode, message in result.stderr) == (2, True)
    assert rig.client().emit(HOOK, tool_call()).reason == "a"


def test_an_admin_can_end_a_lock_out_and_each_action_is_logged(rig):
    rig.write("a.py", "raise SystemExit(1)")
    broker = rig.serve(entry("a", "timeout = 0.1"), wait="listening")
    gate = rig.client()

    def after(*arguments):
        assert rig.cli(*arguments).returncode == 0
        decision = gate.emit(HOOK, tool_call())
        return decision.failure or decision.outcome

    assert after("status") == "unavailable"
    assert after("plugin", "disable", "a") == "pass"
    rig.write("hookgate.toml", entry("a"))
    rig.plugin("a", SAYS)
    assert after("reload") == "pass"
    assert (rig.status("a")["state"], pids(rig)) == ("disabled", {"a": []})
    assert after("plugin", "enable", "a") == "ask"
    before = pids(rig)
    assert after("plugin", "restart", "a") == "ask"
    assert is_gone(before["a"][0])
    assert after("plugin", "remove", "a") == "pass"
    assert pids(rig) == {}
    assert after("reload") == "ask"
    for action in ("disable", "enable", "restart", "remove"):
        assert f"admin local: {action} a" in broker.log
    result = rig.cli("plugin", "restart", "aa")
    assert (result.returncode, "did you mean 'a'" in result.stderr) == (2, True)


def test_removing_a_crashed_plugin_frees_a_broker_without_a_config(rig):
    rig.serve()
    RawPlugin(rig.address, "p", timeout_ms=50).close()
    assert not rig.client().emit(HOOK, tool_call()).proceed
    rig.cli("plugin", "remove", "p")
    assert rig.client().emit(HOOK, tool_call()).proceed


def test_a_new_process_gets_no_call_until_it_has_taken_in_its_settings(rig):
    slow = "@plugin.on_settings\ndef load(settings):\n    time.sleep(2.5)\n"
    rig.plugin("a", SAYS + slow)
    rig.serve("[broker]\nhang_timeout = 1\n" + entry("a", "timeout = 2"))
    with Load(rig) as load:
        assert rig.cli("plugin", "restart", "a").returncode == 0
    assert load.seen == {("ask", None, "a")}


def test_a_reload_or_restart_whose_plugin_does_not_come_up_is_undone(rig):
    rig.plugin("a", SAYS + "plugin.on_settings(lambda settings: 1 / settings.get('n', 1))")
    broker = rig.serve(PATIENT + entry("a") + "[plugins.b]", wait="listening")
    service = rig.service(rig.plugin("b", SAYS))
    broker.wait_for(" ready\n")
    rig.write("hookgate.toml", PATIENT + entry("a", "settings = { n = 0, word = 'new' }"))
    result = rig.run("hookgate", "reload")
    assert (result.returncode, "division by zero" in result.stderr) == (2, True)
    assert rig.client().emit(HOOK, tool_call()).reason == "a; b"
    assert service.poll() is None
    rig.write("a.py", "raise SystemExit('broken')")
    with Load(rig) as load:
        result = rig.cli("plugin", "restart", "a")
    assert (result.returncode, "the old one goes on\n    broken" in result.stderr) == (2, True)
    assert load.seen == {("ask", None, "a; b")}


PAY = '[hooks.pay]\nverdicts = ["block"]\n'


@pytest.mark.parametrize(
    ("before", "after", "hook"),
    [
        ('hooks = ["pay"]', 'hooks = ["pay", "message_sending"]', "message_sending"),
        ("", "settings = { n = 1 }", "pay"),
    ],
)
def test_an_old_registration_does_not_stand_in_for_a_changed_entry(rig, before, after, hook):
    rig.serve(f'{PAY}match = "currency"\n[plugins.p]\ntimeout = 0.1\n{before}', wait="listening")
    with RawPlugin(rig.address, "p", hook="pay", match=["USD"]):
        rig.write("hookgate.toml", f"{PAY}[plugins.p]\ntimeout = 0.1\n{after}")
        assert rig.cli("reload").returncode == 0
    assert rig.client().emit(hook, {"message": {}, "currency": "USD"}).failure == "unavailable"


def test_a_reload_that_would_silence_a_running_guard_is_refused(rig):
    rig.serve(f'{PAY}match = "currency"\n[plugins.p]', wait="listening")
    with RawPlugin(rig.address, "p", hook="pay", match=["USD"]):
        rig.write("hookgate.toml", f"{PAY}[plugins.p]")
        assert "pay has no field to match" in rig.cli("reload").stderr


def test_turning_the_log_off_is_its_last_record(rig):
    rig.serve('[log]\npath = "log.jsonl"')
    rig.write("hookgate.toml", "")
    assert rig.cli("reload").returncode == 0
    assert '"action":"log_change"' in (rig.dir / "log.jsonl").read_text().splitlines()[-1]
