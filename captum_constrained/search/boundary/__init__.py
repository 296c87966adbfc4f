"""The gradient search of a network, along its decision boundary."""
