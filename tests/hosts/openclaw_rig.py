"""Runs the real OpenClaw, with the bridge installed, against the mocks."""

import json
import os
import shutil
import subprocess
import urllib.error
import urllib.request

from hosts.openclaw_mocks import Mocks
from node_sdk import built
from rig import ROOT, free_port, require, wait_until

VERSION = "2026.9.6"
NODE_VERSION = "24.16.0"  # OpenClaw needs a newer Node than the SDK does.
CACHE = ROOT / ".tools/hosts"
NODE = CACHE / f"node-{NODE_VERSION}"
OPENCLAW = CACHE / f"openclaw-{VERSION}"
TOKEN = "local-test-token"
QUIET = dict.fromkeys(
    [
        "CI",
        "DO_NOT_TRACK",
        "OPENCLAW_DISABLE_BONJOUR",
        "OPENCLAW_NO_AUTO_UPDATE",
        "OPENCLAW_NO_RESPAWN",
        "OPENCLAW_OFFLINE",
        "OPENCLAW_SKIP_CRON",
    ],
    "1",
)


def download():
    if not (NODE / "bin/node").exists():
        create = [require("micromamba"), "create", "-qy", "--override-channels", "-c"]
        subprocess.run([*create, "conda-forge", "-p", NODE, f"nodejs={NODE_VERSION}"], check=True)
    if not (OPENCLAW / "installed").exists():
        OPENCLAW.mkdir(exist_ok=True)
        npm, path = [NODE / "bin/npm", "--prefix", OPENCLAW], f"{NODE}/bin:{os.environ['PATH']}"
        install = ["install", "--ignore-scripts", "--no-audit", "--no-fund", f"openclaw@{VERSION}"]
        subprocess.run([*npm, *install], env=os.environ | {"PATH": path}, check=True)
        # Its own install scripts look at HOME, so they get an empty one.
        env = QUIET | {"PATH": path, "HOME": str(OPENCLAW / "home")}
        subprocess.run([*npm, "rebuild", "--no-update-notifier", "openclaw"], env=env, check=True)
        (OPENCLAW / "installed").touch()


class OpenClaw:
    def __init__(self, rig):
        bridge = built("openclaw/dist").parent
        download()
        self.rig, self.mocks, self.port = rig, Mocks(), free_port()
        self.workspace = rig.dir / "workspace"
        self.workspace.mkdir()
        (rig.dir / "tmp").mkdir()
        path = f"{OPENCLAW}/node_modules/.bin:{NODE}/bin:/usr/bin:/bin"
        self.env = QUIET | {"PATH": path, "TMPDIR": str(rig.dir / "tmp")}
        rig.write(".openclaw/openclaw.json", json.dumps(self._config()))
        # A copy, so that the bundle has no node_modules above it to lean on.
        shutil.copytree(bridge, rig.dir / "sdk/node/openclaw")

    def shell(self, script):
        result = self.rig.run("sh", "-ec", script, env=self.env, timeout=300)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    def start_gateway(self):
        gateway = self.rig.start("openclaw", "gateway", "run", env=self.env)
        wait_until(lambda: gateway.poll() is not None or self._ready(), 300)
        assert gateway.poll() is None, gateway.log
        return gateway

    def invoke(self, tool, **arguments):
        """Runs a tool without a model. Returns the HTTP status and the body."""
        body = json.dumps({"tool": tool, "args": arguments}).encode()
        return self._request("/tools/invoke", body)

    def _ready(self):
        try:
            return self._request("/readyz")[0] == 200
        except OSError:
            return False

    def _request(self, path, body=None):
        headers = {"authorization": f"Bearer {TOKEN}", "content-type": "application/json"}
        request = urllib.request.Request(f"http://127.0.0.1:{self.port}{path}", body, headers)
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(request, timeout=100) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def _config(self):
        model = {"id": "m", "name": "m", "input": ["text"], "contextWindow": 120_000}
        provider = {
            "baseUrl": f"{self.mocks.url}/v1",
            "apiKey": "dummy",
            "api": "openai-completions",
            "models": [model | {"reasoning": False, "maxTokens": 1024}],
        }
        return {
            "update": {"checkOnStart": False},
            "telemetry": {"enabled": False},
            "discovery": {"mdns": {"mode": "off"}},
            "logging": {"file": str(self.rig.dir / "openclaw.log")},
            "gateway": {
                "mode": "local",
                "bind": "loopback",
                "port": self.port,
                "auth": {"mode": "token", "token": TOKEN},
                "controlUi": {"enabled": False},
            },
            "models": {"catalogRefresh": {"enabled": False}, "providers": {"mock": provider}},
            "agents": {
                "defaults": {
                    "model": {"primary": "mock/m"},
                    "workspace": str(self.workspace),
                    "skipBootstrap": True,
                    "heartbeat": {"every": "0m"},
                }
            },
            "tools": {"allow": ["exec", "message", "sessions_list", "write"]},
            "commands": {"ownerAllowFrom": ["telegram:42"]},
            "channels": {
                "telegram": {
                    "enabled": True,
                    "botToken": "1:dummy",
                    "apiRoot": self.mocks.url,
                    "dmPolicy": "allowlist",
                    "allowFrom": ["42"],
                }
            },
            "plugins": {"allow": ["telegram"], "slots": {"memory": "none"}},
        }
