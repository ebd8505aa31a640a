"""The cases of network.txt. They are data, and nothing runs them."""

from pathlib import Path

SETTINGS = {
    "allow": ["ok.test", "*.cdn.test", "ports.test:8443", "10.1.0.0/16"],
    "deny": ["bad.test", "bücher.test", "192.0.2.1", "2001:db8::/32"],
}


def call(text, cwd="/home/me/app", conversation="c"):
    if text.startswith("URL> "):
        tool = {"toolName": "WebFetch", "parameters": {"url": text.removeprefix("URL> ")}}
    else:
        name = "PowerShell" if text.startswith("PS> ") else "Bash"
        tool = {"toolName": name, "parameters": {"command": text.removeprefix("PS> ")}}
    return tool | {"conversationId": conversation, "context": {"cwd": str(cwd)}}


def cases():
    """Each wanted outcome, with its command."""
    for line in Path(__file__).with_name("network.txt").read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            wanted, _, text = line.partition(" ")
            yield wanted, text.replace("\\n", "\n")
