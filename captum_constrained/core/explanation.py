"""The home of `Explanation` in pickles of format 1."""

from ..result.explanation import Explanation

__all__ = ["Explanation"]
