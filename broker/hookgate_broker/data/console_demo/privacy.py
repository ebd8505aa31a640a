"""Keeps a conversation that has read customer data off the web."""

from hookgate import Plugin, block

plugin = Plugin("privacy")


@plugin.guard("after_tool_call", match=["find_customer"])
def mark(event):
    event.add_label("customer-data")
    event.note("This is customer data. Do not quote it.")


@plugin.guard("before_tool_call", tool_kinds=["fetch"])
def offline(event):
    if "customer-data" in event.labels:
        return block("This conversation has read customer data.", rule="private-fetch")


plugin.run()
