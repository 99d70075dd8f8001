"""The interpreter. It knows the language, and asks `registry` about every library."""
