"""Where a tool call would connect to, told from its text. Nothing here uses the network."""
