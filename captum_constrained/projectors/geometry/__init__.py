"""The allowed set of a batch as plain tensors, and the numerics that project onto it."""
