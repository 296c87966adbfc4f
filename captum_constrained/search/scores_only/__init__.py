"""The search of a table that needs nothing of the model but its scores."""
