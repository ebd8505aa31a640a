"""A broker whose plugins use the store, as real processes."""

import json
from concurrent.futures import ThreadPoolExecutor

from rig import tool_call

# The tool "peek" is always blocked, and so shows a total and the labels without changing them.
LIMIT = """
@plugin.guard("before_tool_call", match=["mail", "peek", "hold"], priority=1)
async def limit(event):
    try:
        total = await event.count_async("mail", per=3600, scope=event.parameters["scope"])
    except Exception:
        return None
    note(f"counted {os.getpid()} {event.tool_name}")
    if event.tool_name == "peek":
        return block(json.dumps([total - 1, sorted(event.labels)]))
    if total > event.parameters["limit"]:
        return block("over the limit")
    event.add_label(event.parameters["label"])

@plugin.guard("before_tool_call", match="plain")
def plain(event):
    return None

@plugin.guard("before_tool_call", match="label")
def only_label(event):
    event.add_label("private")
"""
EDIT = """
@plugin.on("before_tool_call", match=["mail", "hold"])
async def edit(event):
    event.parameters["edited"] = True
    if event.tool_name == "hold":
        note("holding")
        await asyncio.sleep(100)
"""
CONFIG = """
[store]
url_env = "STORE"
{store}
[plugins.limit]
script = "limit.py"
replicas = {replicas}
[plugins.edit]
script = "edit.py"
"""


def serve(rig, url, *arguments, replicas=1, store="timeout = 5"):
    rig.plugin("limit", LIMIT)
    rig.plugin("edit", EDIT)
    config = CONFIG.format(replicas=replicas, store=store)
    return rig.serve(config, *arguments, env={"STORE": url})


def call(name="mail", conversation="c", scope="conversation", limit=10**6, label="sent"):
    return tool_call(name, conversation, scope=scope, limit=limit, label=label)


def emit(gate, *arguments, **options):
    return gate.emit("before_tool_call", call(*arguments, **options))


def peek(gate, **options):
    """The events counted so far, and the conversation's labels."""
    decision = emit(gate, "peek", **options)
    assert decision.failure is None, decision
    return tuple(json.loads(decision.reason))


def passes(gates, count, arguments):
    """Emits `count` events at once, and returns how many passed. None may fail."""
    with ThreadPoolExecutor(count) as threads:
        decisions = list(
            threads.map(lambda n: emit(gates[n % len(gates)], **arguments(n)), range(count))
        )
    assert {decision.failure for decision in decisions} == {None}
    return sum(decision.proceed for decision in decisions)
