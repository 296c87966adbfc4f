"""Differentiable PyTorch models."""
