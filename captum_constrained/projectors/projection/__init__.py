"""The nearest point of an allowed set, and proofs that a set is empty."""
