"""Explanations of differentiable PyTorch models."""

from .attribution import ConstrainedAttribution

__all__ = ["ConstrainedAttribution"]
