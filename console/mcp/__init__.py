"""MCP over Streamable HTTP. It keeps nothing between calls, so any web process can answer."""
