"""A plugin that leaves notes and keeps an agent working, as files in the agent's project ask.

With the file `advise` it leaves a note on every event. With the file `unfinished` it blocks every
stop. With either, it records each event in the file `events`.
"""

import json

from adapters import policy

SOURCE = """
def advise(event):
    project = pathlib.Path(event.context.get("cwd", "/nowhere"))
    advises = (project / "advise").exists()
    unfinished = (project / "unfinished").exists()
    if not (advises or unfinished):
        return None
    failed = event.hook == "after_tool_call" and event.failed
    with (project / "events").open("a") as events:
        print(json.dumps({"hook": event.hook, "failed": failed, **event.payload}), file=events)
    if advises:
        event.note(f"Advice on {'a failure' if failed else event.hook}.")
    if unfinished and event.hook == "before_stop":
        return block(f"unfinished at attempt {event.attempt}")

for hook in (
    "session_start", "message_received", "before_tool_call", "after_tool_call", "before_stop",
    "session_end",
):
    plugin.on(hook, priority=150)(advise)
"""


def serve(rig, config=""):
    """The adapters' broker, with this plugin added."""
    rig.plugin("adviser", SOURCE)
    return policy.serve(rig, config + '[plugins.adviser]\nscript = "adviser.py"\ntimeout = 60')


def advice(subject):
    return f"Advice on {subject}."


def events(project, hook):
    path = project / "events"
    lines = path.read_text().splitlines() if path.exists() else []
    return [event for event in map(json.loads, lines) if event["hook"] == hook]


def attempts(project):
    return [event["attempt"] for event in events(project, "before_stop")]
