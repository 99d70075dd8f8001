"""Judges IPython's `!` and `%` lines, and a cell in the light of those before it in its kernel."""
