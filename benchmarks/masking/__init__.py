"""How much the scan for sensitive values finds, how much it finds wrongly, and how fast."""
