"""Draws waterfall.svg and status.svg from a real broker's output: python docs/images/draw.py"""

import contextlib
import os
import pty
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rich.console import Console
from rich.terminal_theme import TerminalTheme
from rich.text import Text

from hookgate import Client

HERE = Path(__file__).resolve().parent
HOOKGATE = [sys.executable, "-m", "hookgate_broker"]
COLUMNS = 108

CONFIG = """
[log]
path = "decisions.jsonl"

[plugins.strict]
script = "strict.py"
mode = "shadow"
"""
STRICT = """
from hookgate import Plugin, block

plugin = Plugin("strict")

@plugin.guard("before_tool_call", priority=50, match=["web_*"])
def offline(event):
    return block("no web")

plugin.run()
"""

# Rich's own template loads its font from the web.
SVG = """\
<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg" xml:space="preserve">
<style>
.{unique_id}-matrix {{
  font-family: "DejaVu Sans Mono", Menlo, Consolas, monospace;
  font-size: 20.264px; /* Makes a character as wide as Rich has laid it out. */
  text-rendering: geometricPrecision;
}}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})" class="{unique_id}-matrix">{matrix}</g>
</svg>
"""
PALETTE = "484f58 ff7b72 3fb950 d29922 58a6ff bc8cff 39c5cf b1bac4"
THEME = TerminalTheme(
    (13, 17, 23), (230, 237, 243), [tuple(bytes.fromhex(colour)) for colour in PALETTE.split()]
)


def screen(*arguments: str, until: str = "\0") -> Text:
    """What a command puts on a terminal, up to the line that holds `until`."""
    ours, theirs = pty.openpty()
    lines = []
    with subprocess.Popen([*HOOKGATE, *arguments], stdout=theirs) as process:
        os.close(theirs)
        with open(ours, encoding="utf-8") as terminal, contextlib.suppress(OSError):
            while not (lines and until in lines[-1]) and (line := terminal.readline()):
                lines.append(line)
        process.kill()
    prompt = Text.assemble(("$ ", "green"), (" ".join(["hookgate", *arguments]), "bold"), "\n")
    # A live table is redrawn after a carriage return, which was read as the end of a line.
    return prompt + Text.from_ansi("".join(lines).rstrip("\n"))


def save(name: str, *screens: Text) -> None:
    console = Console(record=True, width=COLUMNS)
    console.print(Text("\n\n").join(screens))
    svg = console.export_svg(title="", theme=THEME, code_format=SVG, unique_id=name)
    (HERE / f"{name}.svg").write_text(svg, encoding="utf-8")


def draw(gate: Client) -> None:
    search = {"toolName": "web_search", "parameters": {"query": "otters"}}
    listing = {"toolName": "exec", "parameters": {"command": "ls"}}
    wipe = {"toolName": "exec", "parameters": {"command": "rm -rf /"}}
    for number in range(300):
        gate.emit("before_tool_call", [search, listing, listing, wipe, listing][number % 5])
        gate.emit("message_sending", {"message": {"text": "hi" if number % 50 else "password"}})
    decisions = [gate.emit("before_tool_call", payload) for payload in (wipe, search)]
    save("waterfall", *(screen("explain", d.event_id) for d in decisions))
    save("status", screen("status", "--watch", until="strict"))


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        examples = HERE.parent.parent / "example_plugins"
        shutil.copytree(examples / "python", "python")
        Path("hookgate.toml").write_text((examples / "hookgate.toml").read_text() + CONFIG)
        Path("strict.py").write_text(STRICT)
        address = f"unix:{directory}/gate.sock"
        os.environ.update(HOOKGATE_ADDRESS=address, TERM="xterm", COLUMNS=str(COLUMNS), TZ="UTC")
        with open("broker.log", "w") as log:
            broker = subprocess.Popen([*HOOKGATE, "serve"], stderr=log)
        try:
            while " ready\n" not in (output := Path("broker.log").read_text()):
                if broker.poll() is not None:
                    sys.exit(output)
                time.sleep(0.1)
            with Client(address) as gate:
                draw(gate)
        finally:
            broker.terminate()
            broker.wait()


if __name__ == "__main__":
    main()
