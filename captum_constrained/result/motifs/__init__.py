"""What recurs in the regions that decisions on images rest on. It reads a result, not a model."""

from .describing import find_motifs, motifs_among
from .record import Motifs

__all__ = ["Motifs", "find_motifs", "motifs_among"]
