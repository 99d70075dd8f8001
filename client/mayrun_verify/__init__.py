"""Checks a Mayrun receipt offline. docs/receipts.md describes the format and each check."""
