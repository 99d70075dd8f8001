"""Finds requests by their content and by what became of them."""
