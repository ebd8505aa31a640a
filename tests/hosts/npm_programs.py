"""Fresh copies of published programs at pinned versions, kept under .tools/hosts."""

import platform
import subprocess
import sys

from filelock import FileLock

from rig import ROOT, require

# Some programs come as one package per platform. Naming that package spares us the install
# script that would otherwise pick it.
PROCESSOR = "x64" if platform.machine() == "x86_64" else "arm64"
PLATFORM = f"{sys.platform}-{PROCESSOR}"

PINNED = {
    "codex": ("@openai/codex", "0.177.4"),
    "gemini": ("@google/gemini-cli", "0.72.0"),
    "mcp-server-filesystem": ("@modelcontextprotocol/server-filesystem", "2026.8.31"),
    "claude": (f"@anthropic-ai/claude-code-{PLATFORM}", "2.1.358"),
    "copilot": (f"@github/copilot-{PLATFORM}", "1.0.102"),
    "opencode": (f"opencode-{PLATFORM}", "1.19.5"),
}

# Where the executable lies in a package that does not link it into node_modules/.bin.
UNLINKED = {"claude": "claude", "copilot": "copilot", "opencode": "bin/opencode"}


def program(name):
    package, version = PINNED[name]
    prefix = ROOT / f".tools/hosts/{name}-{version}"
    prefix.mkdir(parents=True, exist_ok=True)
    with FileLock(prefix / "lock"):
        if not (prefix / "installed").exists():
            quiet = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"]
            install = [require("npm"), "install", "--prefix", prefix, *quiet]
            subprocess.run([*install, f"{package}@{version}"], check=True)
            (prefix / "installed").touch()
    if name in UNLINKED:
        return prefix / "node_modules" / package / UNLINKED[name]
    return prefix / "node_modules/.bin" / name
