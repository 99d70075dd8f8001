"""Decides which code can run unasked, and tells a reviewer what to look at in the rest."""
