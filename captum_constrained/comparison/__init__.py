"""Attribution methods side by side, on the same superpixels and by the same measures."""

from .result import Comparison
from .run import compare

__all__ = ["Comparison", "compare"]
