"""Judges a cell in the light of those that ran in its kernel before."""
