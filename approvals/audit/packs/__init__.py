"""Writes an evidence pack. docs/reference/packs.md has the format."""
