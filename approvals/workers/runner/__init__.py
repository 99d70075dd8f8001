"""Runs approved code: the only part of the console that reaches a sandbox."""
