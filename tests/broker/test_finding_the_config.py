"""Which config is in force, and that a broker never runs without one by accident."""

import asyncio

import pytest

from hookgate_broker import Broker, ConfigError
from rig import HOOKGATE, tool_call

PLACES = "given.toml", "variable.toml", "hookgate.toml", ".hookgate/hookgate.toml"


def test_without_a_config_serve_refuses_and_says_what_to_run(rig):
    result = rig.cli("serve", timeout=20)
    assert result.returncode == 2
    assert "hookgate init" in result.stderr
    assert "hookgate serve --open" in result.stderr
    assert not (rig.dir / "gate.sock").exists()


@pytest.mark.parametrize("first", range(len(PLACES)))
def test_commands_take_the_first_config_in_the_same_order(rig, first):
    for place in PLACES[first:]:
        rig.write(place, f"[in-{PLACES.index(place)}]")
    option = ["--config", "given.toml"] if first == 0 else []
    env = {"HOOKGATE_CONFIG": "variable.toml" if first <= 1 else ""}
    for command in ["serve"], ["check"], ["explain", "x"], ["replay", "-"]:
        result = rig.cli(*command, *option, env=env, timeout=20)
        assert f"unknown table 'in-{first}'" in result.stderr


def test_a_config_that_cannot_be_read_is_not_replaced_by_the_next(rig):
    rig.write(".hookgate/hookgate.toml", "")
    assert "cannot read gone.toml" in rig.cli("check", env={"HOOKGATE_CONFIG": "gone.toml"}).stderr
    (rig.dir / "hookgate.toml").symlink_to("gone.toml")
    assert "cannot read hookgate.toml" in rig.cli("check").stderr


def test_the_config_in_the_home_directory_is_served_from_anywhere(rig):
    handler = '@plugin.on("before_tool_call")\ndef no(event): return block("no")'
    rig.plugin("p", handler, name=".hookgate/p.py")
    rig.write(".hookgate/hookgate.toml", '[plugins.p]\nscript = "p.py"')
    rig.start(*HOOKGATE, "serve").wait_for(" ready\n")
    assert rig.client().emit("before_tool_call", tool_call()).reason == "no"


def test_open_mode_and_a_config_exclude_each_other(rig):
    path = rig.write("hookgate.toml", "")
    assert "not both" in rig.cli("serve", "--open", "--config", path, timeout=20).stderr
    with pytest.raises(ConfigError, match="not both"):
        Broker(path, open=True)


def test_the_embedded_broker_needs_a_config_or_open_mode():
    with pytest.raises(ConfigError, match=r"Broker\(open=True\)"):
        Broker()


def test_an_embedded_broker_that_has_not_started_says_so(rig):
    broker = Broker(open=True)
    with pytest.raises(RuntimeError, match="async with"):
        _ = broker.address
    for method in broker.ready, broker.reload:
        with pytest.raises(RuntimeError, match="async with"):
            asyncio.run(method())
    assert Broker(open=True, listen=rig.address).address == rig.address
