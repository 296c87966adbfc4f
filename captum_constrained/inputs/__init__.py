"""Each kind of input, to the numbers that a search reads and back."""
