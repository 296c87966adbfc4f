"""DataFrames and arrays, and what `data` teaches about their columns."""
