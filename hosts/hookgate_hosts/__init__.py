"""What is particular to agents and MCP. These programs are clients of the broker."""
