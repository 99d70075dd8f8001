"""What analysis knows of a program's values and variables. Nothing here reads code."""
