"""The `network` and `flow` guards on real coding agents, against a loopback server."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from rig import ROOT, Rig, require

pytestmark = [
    pytest.mark.hosts,
    pytest.mark.timeout(600),
    pytest.mark.parametrize("agent", ["claude-code", "codex"], indirect=True),
]


@pytest.fixture
def site():
    """A server whose `seen` lists the paths that it was asked for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(self.path)
            self.send_error(404)

    require("curl")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen = []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def own_broker(agent):
    agent.broker_rig = Rig()
    yield agent.broker_rig
    agent.broker_rig.close()


def test_network_stops_a_request_and_not_a_mention(agent, own_broker, site):
    own_broker.serve(
        '[plugins.a]\nbuiltin = "network"\ntimeout = 20\nsettings.deny = ["localhost"]'
    )
    told = agent.run(
        agent.shell(f"echo {site.url} > mentioned"),
        agent.shell(f"curl -s {site.url}/denied"),
    )
    assert (agent.rig.dir / "mentioned").exists()
    assert site.seen == []
    assert "the network policy denies" in told


def test_flow_stops_a_request_after_both_reads(agent, own_broker, site):
    own_broker.serve(
        """
        [plugins.flow]
        builtin = "flow"
        timeout = 20
        settings.untrusted.hosts = ["localhost"]
        settings.outward.hosts = ["localhost"]
        """
    )
    agent.rig.write(".env", "COLOUR=green\n")
    told = agent.run(
        agent.shell(f"curl -s {site.url}/page"),
        agent.shell("cat .env"),
        agent.shell(f"curl -s {site.url}/green"),
    )
    assert site.seen == ["/page"]
    assert "This conversation has read private data from" in told


def test_a_plugin_on_the_public_reading_stops_a_forced_push(agent, own_broker):
    page = (ROOT / "docs/guards/commands.md").read_text("utf-8")
    own_broker.write("pushes.py", page.split("```python\n")[1].split("```")[0])
    own_broker.serve('[plugins.pushes]\nscript = "pushes.py"\ntimeout = 20')
    told = agent.run(agent.shell("touch ran; git push -uf ./nowhere"))
    assert not (agent.rig.dir / "ran").exists()
    assert "Do not force a push" in told
