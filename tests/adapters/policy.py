"""The broker that every adapter is tested against: one example guard, and a plugin on cue words."""

import json

from rig import ROOT, wait_until

# The example guard stops any mkfs.*, and there is no such program. `touch` shows whether it ran.
FORBIDDEN = "touch ran; mkfs.none-such"

CUES = """
def swap(value, old, new):
    return json.loads(json.dumps(value).replace(old, new))

@plugin.on("before_tool_call")
async def before(event):
    text = json.dumps(event.parameters)
    while "HOLD" in text and not os.path.exists("release"):
        pathlib.Path("held").touch()
        await asyncio.sleep(0.01)
    event.parameters = swap(event.parameters, "original", "rewritten")
    if "COUNT" in text:
        event.parameters = swap(event.parameters, "COUNT", str(time.monotonic_ns()))
    if "EXTRA" in text:
        event.parameters["extra"] = True
    if "DROP " in text:
        del event.parameters[text.split("DROP ")[1].split('"')[0]]
    if "FORBID" in text:
        return block("forbidden by the test")
    if "ASK" in text and not os.path.exists("lenient"):
        return ask("are you sure?")

@plugin.on("after_tool_call")
def after(event):
    text = json.dumps(event.result)
    if "CLASSIFIED" in text:
        return block("not for the model")
    event.result = "flat" if "FLATTEN" in text else swap(event.result, "hunter2", "[redacted]")

@plugin.on("message_received")
def prompt(event):
    event.message.text = event.message.text.replace("hunter2", "[redacted]")
    if "FORBID" in event.message.text:
        return block("forbidden by the test")
    if "PING" in event.message.text:
        return answer({"text": "pong"})

def record(event):
    tool = {key: getattr(event, key, None) for key in ("tool_kind", "command", "paths", "cwd")}
    note(json.dumps({"hook": event.hook, **tool, **event.payload}))

for hook in ("before_tool_call", "after_tool_call", "message_received"):
    plugin.guard(hook, priority=200)(record)
"""


def serve(rig, config="", *arguments):
    rig.plugin("cues", CUES)
    return rig.serve(
        f"""
        {config}
        [plugins.block_commands]
        script = "{ROOT}/example_plugins/python/block_commands.py"
        [plugins.cues]
        script = "cues.py"
        timeout = 60
        """,
        *arguments,
    )


def seen(rig, hook="before_tool_call"):
    """The last event on a hook, with what the broker said of its tool."""
    return [event for event in map(json.loads, rig.notes()) if event["hook"] == hook][-1]


def wait_until_held(rig):
    wait_until((rig.dir / "held").exists)


def reset(rig):
    for name in ("notes", "ran", "original", "rewritten", "held", "release", "lenient", "ASK"):
        (rig.dir / name).unlink(missing_ok=True)
    return rig


def made(rig):
    """Which of the files that the tests' commands touch exist."""
    return {name for name in ("ran", "original", "rewritten", "ASK") if (rig.dir / name).exists()}
