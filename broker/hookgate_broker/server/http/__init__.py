"""The HTTP endpoints: emitting an event, and monitoring."""
