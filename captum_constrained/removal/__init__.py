"""Explanations by the fewest words or features whose removal changes the decision."""

from .attribution import RemovalAttribution
from .threshold import best_threshold

__all__ = ["RemovalAttribution", "best_threshold"]
