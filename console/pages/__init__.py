"""Views for people. Each parses, calls one action or query, and renders."""
