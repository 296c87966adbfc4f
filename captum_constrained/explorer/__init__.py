"""A page for exploring many explanations at once. It reads an `Explanation` and knows no model."""

from .explorer import Explorer

__all__ = ["Explorer"]
