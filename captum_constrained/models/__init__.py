"""The model protocol, and one adapter for each kind of model."""
