"""Sandboxes that keep an ipykernel, so that variables last between runs."""
