"""Checks a Mayrun receipt offline. docs/reference/receipts.md has the format and each check."""
