"""Plays the broker to one plugin, and tells whether it keeps to docs/protocol.md."""
