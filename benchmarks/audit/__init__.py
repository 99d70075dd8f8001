"""The audit trail at a million events. docs/reference/figures.md has the method."""
