"""Mayrun's MCP tools, and `mayrun-mcp`, which serves them on standard input and output.

The console serves them over HTTP, so `tools`, `dialogue` and `pictures` import no SDK.
"""
