"""The HTTP endpoints: emitting an event, LiteLLM's guardrail, and monitoring."""
