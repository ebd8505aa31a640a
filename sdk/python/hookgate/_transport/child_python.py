"""Starts one of hookgate's modules in a fresh Python process, which works for this one."""

import os
import subprocess
import sys


def start(module: str, connection: int) -> subprocess.Popen[bytes]:
    """The child imports what this process would, and has `connection` as its standard input."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=connection,
        stdout=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,  # Ctrl-C is for its parent to handle, which may need it meanwhile.
    )
