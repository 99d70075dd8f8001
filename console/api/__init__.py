"""The API that agents and auditors reach with a token."""
