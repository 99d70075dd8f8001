"""The audit trail at a million events. docs/audit.md has the method and the figures."""
