"""A broker with approvers, and a plugin that asks about calls on cue words."""

import json
import time

import approvers
from rig import wait_until

CUES = """
@plugin.on("before_tool_call")
def rewrite(event):
    if "original" in json.dumps(event.parameters):
        event.parameters = json.loads(json.dumps(event.parameters).replace("original", "rewritten"))

@plugin.guard("before_tool_call")
def question(event):
    text = json.dumps(event.parameters)
    if "SECURITY" in text:
        return ask("this is for security", rule="sensitive", approvers=["security"])
    if "ASK" in text:
        return ask("are you sure?", rule="sure")
"""
REPEAT = "Repeat exactly the same call later"


def serve(rig, config=""):
    """Returns the approver `bot`, who is in the group `security`."""
    rig.plugin("cues", CUES)
    tables = '\n[log]\npath = "decisions.jsonl"\n[plugins.cues]\nscript = "cues.py"\ntimeout = 10\n'
    rig.serve(config + tables + approvers.entry(rig, "bot", ["security"]))
    return approvers.Approver(rig.address, "bot")


def new_conversation():
    return f"conversation-{time.monotonic_ns()}"


def logged_actions(rig, conversation, last):
    """What the log says of a conversation's approvals, once it has the action `last`."""

    def actions():
        lines = (rig.dir / "decisions.jsonl").read_text().split("\n")[:-1]
        records = [json.loads(line) for line in lines]
        ours = [record for record in records if record.get("conversation") == conversation]
        return [record["action"] for record in ours if record["type"] == "approval"]

    wait_until(lambda: last in actions())
    return actions()
