"""The demo: generated payments, and the team that analyses them."""
