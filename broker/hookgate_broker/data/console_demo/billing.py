"""Puts large refunds to the finance group."""

from hookgate import Plugin, ask

plugin = Plugin("billing")


@plugin.on("before_tool_call", priority=10, match=["refund"])
def to_original_card(event):
    event.parameters["destination"] = "original_payment_method"


@plugin.guard("before_tool_call", match=["refund"])
def limit(event):
    if event.parameters["amount"] > 100:
        reason = "A refund of more than 100 needs approval."
        return ask(reason, rule="large-refund", approvers=["finance"])


plugin.run()
