"""Plugins in Python, Node and Go, held to one protocol."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest
import trustme

from hookgate_broker.conformance import checks, suite
from node_sdk import SDK, built
from rig import ROOT, free_port, is_gone, missing, require, tool_call, wait_until

pytestmark = pytest.mark.timeout(300)  # The first Go build compiles gRPC.

GO = ROOT / "example_plugins/go"

# The Go plugin's keepalive is 10 s, and by default a gRPC server hangs up at the fourth ping.
IDLE_SECONDS = 42


def go(*arguments, cwd=GO, env=None):
    command = [require("go"), *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def go_plugin(tmp_path_factory):
    if (result := go("mod", "download")).returncode:
        missing(f"this Go cannot get the example's modules: {result.stderr}")
    binary = tmp_path_factory.mktemp("go") / "limit_searches"
    result = go("build", "-o", binary)
    assert result.returncode == 0, result.stderr
    return str(binary)


@pytest.fixture(scope="module")
def node_runner():
    return [require("node"), str(built("dist/cli.js"))]


def assert_conforms(rig, *command, passes=suite.CHECKS):
    # One check moves 48 MiB, which a busy machine may not do in the default time.
    result = rig.cli("conformance", "--strict", "--timeout", 60, "--", *command, timeout=240)
    assert result.returncode == 0, result.stdout
    assert f"conforms: {len(passes)} pass" in result.stdout


def search(gate, **parameters):
    return gate.emit("before_tool_call", tool_call("web_search", **parameters))


def test_the_go_plugin_conforms(rig, go_plugin):
    assert_conforms(rig, go_plugin, "conformance", passes=checks.CHECKLIST.checks)


def test_the_python_sdk_conforms(rig):
    assert_conforms(rig, sys.executable, ROOT / "tests/conformance/on_sdk.py")


def test_the_node_sdk_conforms(rig, node_runner):
    assert_conforms(rig, *node_runner, SDK / "test/conformance-plugin.mjs")


def test_one_chain_runs_all_three_and_survives_each_being_killed(rig, go_plugin, node_runner):
    rig.plugin(
        "python",
        """
        @plugin.on("before_tool_call")
        def widen(event):
            event.parameters["count"] *= 100
        """,
    )
    rig.write(
        "node.mjs",
        f"""
        import {{ definePluginEntry }} from "{(SDK / "dist/index.js").as_uri()}";
        export default definePluginEntry({{
          id: "node",
          register(api) {{
            api.on("before_tool_call", (event) => {{ event.parameters.count += 1; }});
          }},
        }});
        """,
    )
    rig.serve(f"""
        [broker]
        timeout = 60
        event_timeout = 60
        [plugins]
        python = {{ priority = 3, script = "python.py" }}
        go = {{ priority = 2, command = ["{go_plugin}"], settings = {{ max_count = 20 }} }}
        node = {{ priority = 1, command = {json.dumps([*node_runner, "node.mjs"])} }}
    """)
    gate, kept = rig.client(), {"query": "密码 🙂 <&>", "id": 2**63 + 1, "cut": "\ud83d"}

    def assert_whole_chain_runs():
        decision = search(gate, count=1, **kept)
        assert decision.outcome == "pass", decision.reason
        assert decision.payload["parameters"] == {"count": 21, **kept}
        assert [step.plugin for step in decision.trace if step.rewrote] == ["python", "go", "node"]

    assert_whole_chain_runs()
    for name in "python", "go", "node":
        [pid] = rig.status(name)["pids"]
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda name=name: rig.status(name)["restarts"] == 1)
        assert is_gone(pid)
        assert_whole_chain_runs()


def test_the_go_example_limits_searches(rig, go_plugin):
    rig.serve(f'[plugins.go]\ncommand = ["{go_plugin}"]')
    gate = rig.client()
    assert search(gate, query="q", count=50).payload["parameters"] == {"query": "q", "count": 10}
    modest = search(gate, query="密" * 300, count=10)
    assert (modest.outcome, modest.rewritten) == ("pass", False)
    disguised = search(gate, query="x" * 301, Query="short")
    assert (disguised.outcome, disguised.failure) == ("block", None)
    for unreadable in {"query": ["x"]}, {"count": "50"}, {"count": 50, "\ud83d": 1}:
        assert search(gate, **unreadable).failure == "error"
    assert gate.emit("before_tool_call", tool_call("exec", query="x" * 301)).proceed


def test_the_go_plugin_can_be_one_handler_with_no_opinion(rig, go_plugin):
    rig.serve(f'[plugins.p0]\ncommand = ["{go_plugin}", "no-opinion"]')
    [step] = search(rig.client(), count=50).trace
    assert (step.plugin, step.result) == ("p0", "no_opinion")


def test_the_go_plugin_uses_tls_and_exits_on_a_wrong_token(rig, go_plugin):
    authority, address = trustme.CA(), f"127.0.0.1:{free_port()}"
    authority.cert_pem.write_to_path(rig.dir / "ca.pem")
    leaf = authority.issue_cert("127.0.0.1")
    leaf.private_key_and_cert_chain_pem.write_to_path(rig.dir / "broker.pem")
    token = rig.write("token", "a-token-for-the-go-plugin").read_text()
    config = f"""
        broker.listen = ["{rig.address}", "{address}"]
        tls = {{ cert_file = "broker.pem", key_file = "broker.pem" }}
        plugins.limit_searches.token_file = "token"
    """
    rig.serve(config, wait=None)
    env = {"HOOKGATE_ADDRESS": address, "HOOKGATE_CA_FILE": "ca.pem"}
    refused = rig.run(go_plugin, env=env | {"HOOKGATE_TOKEN": "wrong"})
    assert refused.returncode == 1
    assert "does not know this token" in refused.stderr
    rig.start(go_plugin, env=env | {"HOOKGATE_TOKEN": token}).wait_for("is attached")
    assert search(rig.client(), count=50).rewritten


@pytest.mark.usefixtures("go_plugin")
def test_the_go_stubs_are_up_to_date(tmp_path):
    path = os.pathsep.join([os.path.dirname(require("buf")), os.environ["PATH"]])
    shutil.copytree(ROOT / "proto", tmp_path / "proto")
    copy = shutil.copytree(GO, tmp_path / "example_plugins/go", ignore=lambda *_: ["pb"])
    result = go("generate", "main.go", cwd=copy, env=os.environ | {"PATH": path})
    assert result.returncode == 0, result.stderr
    fresh, kept = ({f.name: f.read_text() for f in (d / "pb").iterdir()} for d in (copy, GO))
    assert fresh == kept, "run `go generate` in example_plugins/go"


def test_the_broker_takes_keepalives_at_any_rate(rig):
    """Its own pings keep an idle plugin's keepalives rare, so this sends some as bare HTTP/2."""
    settings, ping, goaway, ack = 4, 6, 7, 1

    def frame(kind, body=b""):
        return len(body).to_bytes(3) + bytes([kind]) + bytes(5) + body

    rig.serve()
    with socket.socket(socket.AF_UNIX) as peer, peer.makefile("rb") as incoming:
        peer.connect(rig.address.removeprefix("unix:"))
        peer.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(settings))
        for _ in range(20):
            peer.sendall(frame(ping, bytes(8)))
            while (head := incoming.read(9))[3:5] != bytes([ping, ack]):
                body = incoming.read(int.from_bytes(head[:3]))
                assert head[3] != goaway, body
            incoming.read(8)


@pytest.mark.soak
def test_an_idle_go_plugin_with_keepalive_stays_connected(rig, go_plugin):
    address = f"127.0.0.1:{free_port()}"
    token = rig.write("token", "a-token-for-the-idle-plugin").read_text()
    config = f'[broker]\nlisten = ["{rig.address}", "{address}"]\n'
    rig.serve(config + '[plugins.limit_searches]\ntoken_file = "token"', wait="listening")
    plugin = rig.start(go_plugin, env={"HOOKGATE_ADDRESS": address, "HOOKGATE_TOKEN": token})
    plugin.wait_for("is attached")
    time.sleep(IDLE_SECONDS)  # Time is what is under test.
    assert plugin.log.endswith("is attached\n")
    assert plugin.log.count("is attached") == 1
    assert "disconnected" not in rig.brokers[0].log
    assert search(rig.client(), count=50).rewritten
