"""Explanations of trees and tree ensembles."""

from .attribution import ForestAttribution

__all__ = ["ForestAttribution"]
