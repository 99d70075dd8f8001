"""Reads and checks an evidence pack. docs/reference/packs.md has the format and each check."""
