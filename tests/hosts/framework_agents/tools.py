"""The tools of the agents in this folder. Each agent gets its settings as one JSON argument."""

import json
import subprocess
import sys
from pathlib import Path

SETTINGS = json.loads(sys.argv[1])


def shell(command: str) -> dict:
    """Runs a command."""
    done = subprocess.run(command, shell=True, capture_output=True, text=True)
    return {"output": done.stdout + done.stderr, "exit_code": done.returncode}


def read_file(path: str) -> str:
    """Reads a file."""
    return Path(path).read_text()


def write_file(path: str, text: str) -> str:
    """Writes a file."""
    Path(path).write_text(text)
    return "written"


TOOLS = [shell, read_file, write_file]
