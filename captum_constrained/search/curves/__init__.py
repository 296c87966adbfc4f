"""The search of a linear model in which some columns pass through bins or monotone steps."""
