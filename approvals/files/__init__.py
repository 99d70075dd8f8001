"""Stored files: the store, the folder or bucket behind it, and the forms that files take."""
