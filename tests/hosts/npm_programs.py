"""Fresh copies of published programs at pinned versions, kept under .tools/hosts."""

import subprocess

from filelock import FileLock

from rig import ROOT, require

PINNED = {
    "codex": ("@openai/codex", "0.177.4"),
    "gemini": ("@google/gemini-cli", "0.72.0"),
    "mcp-server-filesystem": ("@modelcontextprotocol/server-filesystem", "2026.8.31"),
}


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
    return prefix / "node_modules/.bin" / name
