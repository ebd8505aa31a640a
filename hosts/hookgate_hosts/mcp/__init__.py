"""The proxy behind `hookgate mcp-proxy`. It relays JSON-RPC, and needs no MCP library."""
