"""Runs code on the runner's own machine, with no sandbox."""
