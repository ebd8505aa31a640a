"""Protects a repository from a coding agent."""

from hookgate import Plugin, ask, block

plugin = Plugin("repo")


@plugin.guard("before_tool_call", tool_kinds=["shell"])
def commands(event):
    command = event.command or ""
    if "| sh" in command:
        return block("This runs a download that nobody has read.", rule="pipe-to-shell")
    if "push --force" in command:
        reason = "A force push can overwrite commits that other people have pushed."
        return ask(reason, rule="force-push")


@plugin.guard("before_tool_call", tool_kinds=["file_read", "file_write"])
def files(event):
    if any(path.endswith(".env") for path in event.paths):
        return block("This file holds credentials.", rule="env-file")
    is_workflow = any(".github/workflows/" in path for path in event.paths)
    if is_workflow and event.tool_kind == "file_write":
        return ask("This changes how the project is released.", rule="ci-workflow")


plugin.run()
