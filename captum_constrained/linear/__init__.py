"""Explanations of linear models."""

from .attribution import LinearAttribution

__all__ = ["LinearAttribution"]
