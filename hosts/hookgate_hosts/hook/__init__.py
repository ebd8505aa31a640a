"""hookgate-hook, the command that a coding agent runs for each event."""
