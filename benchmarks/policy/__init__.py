"""Measures the `standard` policy: what it flags, what it lets through, and how fast."""
