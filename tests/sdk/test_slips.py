"""Mistakes in a Python plugin are refused with their line, or warned of. Look-alikes are not."""

import asyncio
import json
import re
import runpy
import sys
import textwrap

import pytest

from hookgate import Plugin, ask
from hookgate._plugin.runner import Runner
from hookgate._protocol.errors import Refused
from hookgate.v1 import plugin_pb2
from hookgate_broker.testing import Harness
from rig import ROOT, tool_call, wait_until

HEADER = """\
import functools, sys
import hookgate
from hookgate import Plugin, ask, block, cancel as stop
HOOK = "before_tool_call"
plugin = Plugin("p")
"""
GUARD = "@plugin.guard(HOOK)\ndef check(event):\n"
GOOD = GUARD + "    return None\n"


def write(rig, body, name="p.py"):
    """Saves a plugin, and returns "FILE:LINE" for the line that is marked "# here"."""
    text = HEADER + textwrap.dedent(body)
    rig.write(name, text)
    return f"{name}:{text[: text.find('# here')].count(chr(10)) + 1}"


def load(rig):
    return Harness(runpy.run_path(str(rig.dir / "p.py"))["plugin"])


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (GUARD + "    if event.command:\n        block('no')  # here", "return"),
        (GUARD + "    hookgate.ask(  # here\n        'why')", "return"),
        (GUARD + "    event.command and stop()  # here", "return"),
        (GUARD + "    block() if event.command else None  # here", "return"),
        (GUARD + "    {'block': True}  # here", "return"),
        ("@plugin.on(HOOK)\nasync def f(event):\n    await block()  # here", "return"),
        ("def helper(x):\n    block()  # here\n" + GUARD + "    return helper(event)", "return"),
        (
            """
            class Policy:
                def check(self, event):
                    return self.inner()
                def inner(self):
                    block()  # here
            plugin.register_hook(HOOK, functools.partial(Policy().check))
            """,
            "return",
        ),
        (
            """
            def timed(function):
                return lambda event: function(event)
            @plugin.guard(HOOK)
            @timed
            def check(event):
                block()  # here
            """,
            "return",
        ),
        (GOOD + "plugin.guard(HOOK)  # here\ndef second(event): return block()", "@"),
        (GOOD + "plugin.on_settings  # here\ndef load(settings): pass", "@"),
        ("@plugin.observe(HOOK)\ndef f(event, decision):\n    return block()  # here", "observer"),
        ("@plugin.observe(HOOK)  # here\ndef f(event): pass", r"\(event, decision\)"),
        ("@plugin.guard(HOOK)  # here\ndef f(event, context): pass", r"\(event\)"),
        ("@plugin.guard(HOOK, match='Bash|Write')  # here\ndef f(event): pass", "a list"),
        ("@plugin.guard('before_toolcall')  # here\ndef f(event): pass", "did you mean"),
    ],
)
def test_a_certain_slip_is_refused_with_its_line(rig, body, advice):
    place = write(rig, body)
    with pytest.raises(Refused, match=rf"{place}\b.*{advice}"):
        load(rig).emit("before_tool_call", tool_call())


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("def helper():\n    return block()\n" + GUARD + "    helper()  # here", "helper"),
        (GOOD + "later = plugin.guard(HOOK)  # here", "no function"),
        (
            "NO = block()\n@plugin.observe(HOOK)  # here\ndef f(event, decision): return NO",
            "observer",
        ),
    ],
)
def test_a_likely_slip_is_a_warning_with_its_line(rig, body, advice):
    place = write(rig, body)
    with pytest.warns(UserWarning, match=rf"{place}\b.*{advice}"):
        assert load(rig).emit("before_tool_call", tool_call()).proceed


@pytest.mark.parametrize(
    "body",
    [
        GUARD + "    verdict = block('unused')\n    options = [ask(), block()]",
        GUARD + "    print(block('shown'))",
        GUARD + "    block = print\n    block('a local name')",
        GUARD + "    for ask in [print]: ask('a loop variable')",
        GUARD + "    match [print]:\n        case [ask]: ask('a captured name')",
        GOOD + "strict = plugin.guard(HOOK)\nif 'strict' in sys.argv: strict(print)",
        "def ask(text): pass\n" + GUARD + "    ask('my own function')",
        "class Job:\n    def cancel(self): pass\njob = Job()\n" + GUARD + "    job.cancel()",
        "def helper():\n    return 1\n" + GUARD + "    helper()",
        "def unrelated():\n    block()\n" + GOOD,
        "shell = plugin.guard(HOOK)\nshell(lambda event: None)\nshell(lambda *events: None)",
        "plugin.observe(HOOK)(lambda event, decision: decision.outcome)",
        "plugin.observe(HOOK)(lambda event, decision: {'cancel': False, 'rows': 1})",
        "@plugin.observe(HOOK)\ndef f(event, decision):\n    def inner(): return block()",
        "@plugin.observe(HOOK)\n@plugin.guard(HOOK)\ndef f(event, decision=None):\n"
        "    if event.command == 'rm': return block()",
    ],
)
def test_a_look_alike_is_neither(rig, body):
    write(rig, body)
    gate = load(rig)
    assert gate.emit("before_tool_call", tool_call()).proceed
    assert gate.warnings == []


LATE = "@plugin.guard(HOOK)  # here\ndef late(event): return block()\n"


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (GOOD + "if __name__ == '__main__':\n    plugin.run()\n" + LATE, "above"),
        (GOOD + "def main():\n    plugin.run()\nmain()\n" + LATE, "above"),
        (GOOD + "plugin.run()\nplugin.register_hook(HOOK, print)  # here", "above"),
        (GOOD + "other = Plugin('q')\nplugin.run()\nother.run()  # here", "process"),
        (LATE + "plugin = Plugin('p')\n" + GOOD + "plugin.run()", "another Plugin"),
        (GUARD + "    block()  # here\nplugin.run()", "return"),
    ],
)
def test_a_script_with_a_slip_exits_before_it_connects(rig, body, advice):
    place = write(rig, body)
    result = rig.run(sys.executable, "p.py", timeout=20)
    assert result.returncode == 1
    assert re.fullmatch(rf"plugin 'p' cannot start: .*{place}: .*{advice}.*\n", result.stderr)


@pytest.mark.parametrize(
    "source", ["from p import plugin", "plugin = __import__('hookgate').Plugin('p')"]
)
def test_a_handler_on_a_second_copy_of_the_plugin_is_refused(rig, source):
    write(rig, GOOD + "import more\nif __name__ == '__main__':\n    plugin.run()")
    rig.write("more.py", f"{source}\nplugin.guard('before_tool_call')(lambda event: None)")
    result = rig.run(sys.executable, "p.py", timeout=20)
    assert result.returncode == 1
    assert "more.py:2: " in result.stderr


def test_harmless_scripts_start_and_warnings_reach_the_log_and_the_status(rig):
    write(
        rig,
        GOOD
        + textwrap.dedent("""
        import helper
        if "--quick" not in sys.argv and __name__ == "__main__":
            plugin.run()
            sys.exit()
        plugin.guard(HOOK)(lambda event: None) if __name__ == "__main__" else None
        """),
    )
    rig.write("helper.py", "from p import HOOK")
    body = (
        GOOD + "plugin.id = 'q'\nplugin.observe(HOOK)(lambda *_: dict(block=True))\nplugin.run()\n"
    )
    place = write(rig, body + "import helper  # here", "q.py")
    broker = rig.serve('[plugins.p]\nscript = "p.py"\n[plugins.q]\nscript = "q.py"')
    assert rig.status("p")["warnings"] == []
    assert rig.client().emit("before_tool_call", tool_call()).proceed
    wait_until(lambda: len(rig.status("q")["warnings"]) == 2)
    for output in (rig.cli("status").stdout, broker.log):
        assert f"{place}: this import" in output
        assert "observer" in output


VALID_SCRIPTS = {
    "choice": GOOD + "other = Plugin('q')\nif sys.argv: sys.exit(plugin.run())\nother.run()",
    "returns": GOOD
    + "def main():\n    if sys.argv: return plugin.run()\n    plugin.on(HOOK)(print)\nmain()",
    "cleanup": GOOD + "plugin.run()\nimport os.path\nfrom hookgate_broker import testing",
    "factory": """
        def make(strict):
            made = Plugin("p")
            if strict: made.guard(HOOK)(print)
            else: made.on(HOOK)(print)
            return made
        [make(False), make(True)][1].run()
    """,
    "notebook": """
        for cell in "<cell 1>", "<cell 2>":
            exec(compile("plugin = Plugin('p'); plugin.guard(HOOK)(print)", cell, "exec"))
        plugin.run()
    """,
    "homeless": "import os\nos.mkdir('gone')\nos.chdir('gone')\nos.rmdir('../gone')\n"
    + GOOD
    + "plugin.run()",
}


def test_ordinary_styles_of_script_start_with_no_warning(rig):
    rig.serve()
    for name, body in VALID_SCRIPTS.items():
        text = HEADER + textwrap.dedent(body)
        rig.write(f"{name}.py", re.sub("Plugin\\((.)p.\\)", rf"Plugin(\1{name}\1)", text))
    for process in [rig.service(f"{name}.py", wait=False) for name in VALID_SCRIPTS]:
        process.wait_for("is attached")
    assert [one["warnings"] for one in rig.status()["plugins"]] == [[]] * len(VALID_SCRIPTS)


def test_an_error_in_on_settings_shows_the_authors_line(rig):
    body = GOOD + "@plugin.on_settings\ndef load(settings):\n    settings['words']  # here\n"
    line = write(rig, body + "plugin.run()").partition(":")[2]
    rig.serve("[plugins.p]", wait="listening")
    result = rig.run(sys.executable, "p.py")
    assert result.returncode == 1
    assert f'p.py", line {line}, in load' in result.stderr
    assert "KeyError: 'words'" in result.stderr
    assert "hookgate/" not in result.stderr


@pytest.mark.parametrize(
    "script",
    [
        path
        for path in (ROOT / "example_plugins/python").glob("*.py")
        if path.stem not in ("host", "approver_bot")  # These two are not plugins.
    ],
    ids=lambda path: path.stem,
)
def test_the_examples_have_no_slip(script, monkeypatch):
    monkeypatch.syspath_prepend(script.parent)
    gate = Harness(runpy.run_path(str(script))["plugin"])
    gate.emit("session_start", {"conversationId": "c"})
    assert gate.warnings == []


def test_a_call_to_an_unknown_handler_gets_an_error_and_the_stream_goes_on():
    async def replies():
        plugin = Plugin("p")
        plugin.on("session_start")(lambda event: None)
        runner = Runner(plugin)
        call = {"id": 7, "handler": "gone", "event": {"hook": "session_start"}, "timeout_ms": 5000}
        runner.receive(plugin_pb2.AttachResponse(accepted={"settings": b"{}"}, calls=[call]))
        return runner.outbox.frame().replies

    [reply] = asyncio.run(replies())
    assert (reply.id, reply.error) == (7, 'there is no handler "gone" on session_start')


@pytest.mark.parametrize(("approvers", "verdict"), [([], "ASK"), (["security"], "BLOCK")])
def test_a_broker_of_the_first_release_gets_a_block_for_named_approvers(approvers, verdict):
    async def reply():
        plugin = Plugin("p")

        @plugin.guard("before_tool_call")
        async def judge(event):
            return [ask("it is large"), ask("it is foreign", approvers=approvers)]

        runner = Runner(plugin)
        event = {"hook": "before_tool_call", "payload": json.dumps(tool_call()).encode()}
        call = {"id": 7, "handler": "judge", "event": event, "timeout_ms": 60_000}
        runner.receive(plugin_pb2.AttachResponse(accepted={"settings": b"{}"}, calls=[call]))
        async with asyncio.timeout(30):
            while not runner.outbox.frame().replies:
                await asyncio.sleep(0.01)
        return runner.outbox.frame().replies[0]

    sent = asyncio.run(reply())
    assert plugin_pb2.Verdict.Name(sent.verdict) == f"VERDICT_{verdict}"
    assert sent.reason == "it is large; it is foreign"
