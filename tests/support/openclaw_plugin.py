"""Config entries for plugins that were written for OpenClaw."""

import json

from node_sdk import built
from rig import ROOT, require

HOUSE_RULES = ROOT / "tests/node/openclaw_plugin"


def command(path, *options):
    return [require("node"), str(built("dist/cli.js")), "--openclaw", str(path), *options]


def entry(path=HOUSE_RULES, *options, settings='{ word = "forbidden" }'):
    return f"""
[broker]
timeout = 60
event_timeout = 60

[plugins.house]
command = {json.dumps(command(path, *options))}
settings = {settings}
"""
