"""How Mayrun uses its database: transactions, locks, prepared queries and wake-ups."""
