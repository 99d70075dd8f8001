"""File operations, which the console carries out on a stored workspace. They use no database."""
