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
    if "ADVISE" in text:
        event.note("mind the gap")
    if "FORBID" in text:
        return block("forbidden by the test")
    if "ASK" in text and os.path.exists("reason"):
        return ask(pathlib.Path("reason").read_text())
    if "ASK" in text and not os.path.exists("lenient"):
        return ask("are you sure?")

@plugin.on("after_tool_call")
def after(event):
    text = json.dumps(event.result)
    if "LINT" in text:
        event.note("line 3 is too long")
    if "CLASSIFIED" in text:
        return block("not for the model")
    event.result = "flat" if "FLATTEN" in text else swap(event.result, "hunter2", "[redacted]")

@plugin.on("message_received")
def prompt(event):
    event.message.text = event.message.text.replace("hunter2", "[redacted]")
    if "ADVISE" in event.message.text:
        event.note("the user is in a hurry")
    if "FORBID" in event.message.text:
        return block("forbidden by the test")
    if "PING" in event.message.text:
        return answer({"text": "pong"})

@plugin.on("session_start")
def start(event):
    if os.path.exists("briefing"):
        event.note("this project uses tabs")

@plugin.on("before_stop")
def stop(event):
    text = event.message.text if event.message else ""
    if "CRASH" in text:
        raise RuntimeError("a fault in the plugin")
    if "UNFINISHED" in text:
        event.note("see the log")
        return block("the tests fail")

def record(event):
    keys = "tool_kind", "command", "paths", "cwd", "failed"
    tool = {key: getattr(event, key, None) for key in keys}
    note(json.dumps({"hook": event.hook, **tool, **event.payload}))

for hook in ("before_tool_call", "after_tool_call", "message_received"):
    plugin.guard(hook, priority=200)(record)
for hook in ("session_start", "session_end", "before_stop"):
    plugin.on(hook, priority=200)(record)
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
    return events(rig, hook)[-1]


def events(rig, hook):
    return [event for event in map(json.loads, rig.notes()) if event["hook"] == hook]


def wait_until_held(rig):
    wait_until((rig.dir / "held").exists)


def reset(rig):
    cues = "held", "release", "lenient", "reason", "briefing"
    for name in ("notes", "ran", "original", "rewritten", "ASK", *cues):
        (rig.dir / name).unlink(missing_ok=True)
    return rig


def made(rig):
    """Which of the files that the tests' commands touch exist."""
    return {name for name in ("ran", "original", "rewritten", "ASK") if (rig.dir / name).exists()}
