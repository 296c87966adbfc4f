"""The home of `Summary` in the manual of release 0.1.0."""

from ..result.summary import Summary

__all__ = ["Summary"]
