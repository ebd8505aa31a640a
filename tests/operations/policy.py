"""The plugins, and the ways to read their traces, that these tests share."""

import json

from rig import HOOKGATE

HOSTILE = "\x1b[2J\x1b]0;x\x07[bold red]x[/]\r\nforged\u202e\x9b"
HOSTILE_SHOWN = r"\x1b[2J\x1b]0;x\x07[bold red]x[/]\r\nforged\u202e\x9b"

GATE = """
    @plugin.guard("before_tool_call", priority=10)
    async def check(event):
        if event.tool_name == "crash":
            raise RuntimeError("boom")
        if "block" in event.parameters:
            return block(event.parameters["block"])
        if "ask" in event.parameters:
            return ask(event.parameters["ask"])

    @plugin.on("before_tool_call", match=["search"])
    async def safe(event):
        event.parameters["safe"] = True

    @plugin.on("message_received")
    async def pong(event):
        return answer({"text": "pong"})
"""

# With "hold", it answers only once the test has made the file "go".
TRIAL = """
    @plugin.on("before_tool_call", priority=20, timeout=60)
    async def judge(event):
        while "hold" in event.parameters and not os.path.exists("go"):
            await asyncio.sleep(0.01)
        if event.tool_name == "risky":
            return block("too risky")
        if event.tool_name == "edit":
            event.parameters["block"] = "the shadow's edit leaked"
        if event.tool_name == "fail":
            raise RuntimeError("boom")
"""


def config(rig, *, log="", broker="", shadow=False):
    """Writes the plugins, and returns a config for them. With `log` None it has no log."""
    rig.plugin("gate", GATE)
    text = f'[broker]\nevent_timeout = 60\n{broker}\n[plugins.gate]\nscript = "gate.py"\n'
    if shadow:
        rig.plugin("trial", TRIAL)
        text += '[plugins.trial]\nscript = "trial.py"\nmode = "shadow"\n'
    return text + ("" if log is None else f'[log]\npath = "decisions.jsonl"\n{log}\n')


def json_lines(text):
    """The lines that are complete."""
    return [json.loads(line) for line in text.split("\n")[:-1] if line.startswith("{")]


def logged(rig, kind="decision"):
    lines = json_lines((rig.dir / "decisions.jsonl").read_text())
    return [line for line in lines if line["type"] == kind]


def replay(rig, *arguments, **options):
    """Its exit code, its findings and its summary. A plugin's traceback is meant to be shown."""
    result = rig.run(*HOOKGATE, "replay", *arguments, "--json", **options)
    assert result.stdout and "hookgate_broker/" not in result.stderr, result.stderr
    *events, summary = json_lines(result.stdout)
    return result.returncode, events, summary
