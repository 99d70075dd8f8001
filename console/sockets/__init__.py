"""WebSocket consumers. Each only reads, and says what changed."""
