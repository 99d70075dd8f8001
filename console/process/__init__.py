"""The long-running processes: `mayrun serve` and `mayrun runner`."""
