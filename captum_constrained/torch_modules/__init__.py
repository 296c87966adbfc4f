"""Running the user's PyTorch modules without leaving a trace on them."""
