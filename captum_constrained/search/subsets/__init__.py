"""The fewest words or entries to remove from a text or a sparse row."""
