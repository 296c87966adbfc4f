"""Texts and sparse rows, as lists of units that can be removed."""
