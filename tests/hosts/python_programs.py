"""Installs a Python program whose requirements conflict with ours, in an environment of its own."""

import subprocess
import sys

from filelock import FileLock


def install(venv, *requirements):
    venv.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{venv}.lock"):
        if not (venv / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", venv], check=True)
            pip = [venv / "bin/python", "-m", "pip"]
            subprocess.run([*pip, "install", "-q", *requirements], check=True)
            (venv / "installed").touch()
