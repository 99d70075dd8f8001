"""What is known of a command line, whether a shell runs it or Python does."""
