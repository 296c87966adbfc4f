"""One row's problem in NumPy, and the mixed-integer program that both exact searches use."""
