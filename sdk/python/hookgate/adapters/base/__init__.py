"""What all adapters share, the hook command and the MCP proxy included."""
