"""What a reload notices, and what a refused one leaves behind."""

import pytest

import raw
from access.keys import GUARD
from cluster.traffic import is_right
from hookgate.v1 import admin_pb2, admin_pb2_grpc
from hookgate_broker.config import PluginTable
from rig import tool_call, wait_until

OLD = '[plugins.old]\nscript = "old.py"'
NEW = '[plugins.new]\nscript = "new.py"'


def refused_reload(rig, script="raise SystemExit(1)"):
    rig.write("new.py", script)
    rig.write("hookgate.toml", NEW)
    result = rig.cli("reload")
    assert result.returncode == 2, result.stderr
    return result.stderr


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
    rig.write("new.py", 'import os, time\nwhile not os.path.exists("go"): time.sleep(0.01)')
    rig.write("hookgate.toml", NEW)
    with raw.channel(rig.address) as channel:
        admin = admin_pb2_grpc.AdminServiceStub(channel)
        call = admin.Reload.future(admin_pb2.ReloadRequest())
        wait_until(lambda: admin.Status(admin_pb2.StatusRequest()).plugins)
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
    assert PluginTable(settings=before).same_process(PluginTable(settings=dict(before)))
    assert not PluginTable(settings=after).same_process(PluginTable(settings=before))
