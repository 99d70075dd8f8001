"""Follows shell code without running it: which commands it starts, and on which paths."""
