"""The only code that changes state. Each action commits its change and its event together."""
