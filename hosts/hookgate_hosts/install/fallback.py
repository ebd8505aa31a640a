"""The end of a hook's command line, which covers a hook that cannot start."""

import json
import shlex

from hookgate_hosts.agents.base import Agent

FAILED = (
    "hookgate refused this: its hook failed. To mend it, run this in a terminal: hookgate setup"
)
# For the events that fail open. To refuse a stop would keep the agent working for ever.
NO_OBJECTION = "|| echo '{}'"


def refusal(agent: Agent) -> str:
    if reply := agent.refusal_of_any_event(FAILED):
        return f"|| echo {shlex.quote(json.dumps(reply))}"
    # Codex and Gemini CLI take exit code 2 as a refusal only when it comes with text, and Codex
    # runs the line in the user's own shell, which may be fish.
    return f"""|| /bin/sh -c 'echo "{FAILED}" >&2; exit 2'"""
