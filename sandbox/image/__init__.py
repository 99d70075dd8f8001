"""Builds the images of the sandbox and its proxy."""
