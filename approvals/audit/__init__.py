"""The append-only record, and the means to check it."""
