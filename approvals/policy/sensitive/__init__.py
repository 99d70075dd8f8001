"""Finds values that should not reach a model, and masks them."""
