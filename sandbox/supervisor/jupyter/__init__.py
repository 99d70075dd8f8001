"""The supervisor of a sandbox that keeps an ipykernel between runs."""
