"""A small host: runs its tools and sends its messages through the broker."""

import subprocess
from collections.abc import Callable
from typing import Any

from hookgate import Client

CONVERSATION = {"conversationId": "example-1"}

TOOLS: dict[str, Callable[[dict[str, Any]], str]] = {
    "exec": lambda parameters: subprocess.getoutput(parameters["command"]),
    "web_search": lambda parameters: f"(a real host would now search with {parameters})",
}


def call_tool(gate: Client, name: str, parameters: dict[str, Any]) -> str:
    call = {**CONVERSATION, "toolName": name, "parameters": parameters}
    before = gate.emit("before_tool_call", call)
    if not before.proceed:  # This host has nobody to ask, so an ask is refused too.
        return f"refused: {before.reason}"
    result = TOOLS[name](before.payload["parameters"])
    after = gate.emit("after_tool_call", {**before.payload, "result": result})
    return str(after.payload.get("result")) if after.proceed else f"withheld: {after.reason}"


def send(gate: Client, text: str) -> None:
    decision = gate.emit("message_sending", {**CONVERSATION, "message": {"text": text}})
    if decision.proceed:
        print(f"sent: {decision.payload['message']['text']}")
        gate.emit("message_sent", decision.payload)
    else:
        print(f"not sent: {decision.reason}")


def main() -> None:
    with Client() as gate:
        binding = {**CONVERSATION, "agentId": "assistant", "channelId": "terminal"}
        gate.emit("conversation_binding_resolved", binding)
        print(call_tool(gate, "exec", {"command": "echo hello"}))
        print(call_tool(gate, "exec", {"command": "sudo true"}))
        print(call_tool(gate, "web_search", {"query": "otters"}))
        send(gate, "Otters hold hands.   \n\n\n\nThey also use tools.")
        send(gate, "The password is otter.")


if __name__ == "__main__":
    main()
