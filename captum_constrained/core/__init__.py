"""Where release 0.1.0 kept two classes that its pickles and its manual name."""
