"""What became of a file: who read it, what was made from it, and what reached a model."""
