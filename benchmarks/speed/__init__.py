"""Mayrun beside other ways to run agent code, in one run and on one image."""
