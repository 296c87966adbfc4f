"""The exact search of a tree ensemble."""
