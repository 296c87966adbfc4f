"""What the exact searches for forests and linear models share: one row's problem, in NumPy."""
