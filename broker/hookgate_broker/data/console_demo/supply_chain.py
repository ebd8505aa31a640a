"""A new rule on trial: in shadow mode, its verdicts are only recorded."""

from hookgate import Plugin, ask

plugin = Plugin("supply_chain")


@plugin.guard("before_tool_call", priority=20, tool_kinds=["shell"])
def installs(event):
    if "npm install " in (event.command or ""):
        return ask("This adds a dependency.", rule="new-dependency")


plugin.run()
