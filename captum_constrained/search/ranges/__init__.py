"""Widening an answer into intervals in which every combination works."""
