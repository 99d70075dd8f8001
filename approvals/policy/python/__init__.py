"""Follows Python code without running it: which names it uses, and on which paths."""
