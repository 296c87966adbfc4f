"""Captum's forms of `target`, and picking each row's classes out of the model's output."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ...problem.batch import as_tensor
from ...problem.layout import Layout


def parse_target(target: Any, layout: Layout) -> Tensor | None:
    """(N, axes) indices into each row's output, or None for the predicted class."""
    if target is None:
        return None
    if isinstance(target, list | tuple):
        target = type(target)(e.tolist() if isinstance(e, Tensor) else e for e in target)
    indices = as_tensor("target", layout.by_label("target", target))
    whole = not indices.is_floating_point() and indices.dtype != torch.bool
    if (indices.numel() and not whole) or indices.dim() > 2:
        raise TypeError(
            f"target must be a class index, a tuple of indices, or one of those per row; got "
            f"{target!r}."
        )
    if isinstance(target, tuple):
        indices = indices.reshape(1, -1)
    elif indices.dim() < 2:
        indices = indices.reshape(-1, 1)
    return layout.lined_up("target", indices.long()).expand(layout.rows, -1)


def parse_versus(versus: Any, layout: Layout) -> Tensor | None:
    """(N,) the rival class of each row."""
    if versus is None:
        return None
    rivals = layout.per_row("versus", versus)
    if rivals.is_floating_point() or rivals.dtype == torch.bool:
        raise TypeError(f"versus must be a class index, or one per row; got {versus!r}.")
    return rivals.long().expand(layout.rows)


def select(
    output: Tensor, target: Tensor | None, class_dim: int | None
) -> tuple[Tensor, Tensor | None]:
    """The (N, classes) outputs at the position that `target` names, and each row's class."""
    output = output[:, None] if output.dim() == 1 else output
    if target is None:
        if sum(size > 1 for size in output.shape[1:]) > 1:
            raise ValueError(
                f"The model's output has shape {tuple(output.shape)}, so target=None names no "
                "single class. Give a tuple with an index for each axis after the first."
            )
        return output.flatten(1), None
    sizes = target.new_tensor(output.shape[1:])
    if target.shape[1] != len(sizes):
        raise ValueError(
            f"target has {target.shape[1]} indices per row, but the model's output has shape "
            f"{tuple(output.shape)}. Give one index for each axis after the first, as a tuple, "
            "such as a segmenter's (class, y, x). For one class per row, give a list."
        )
    outside = ((target >= sizes) | (target < -sizes)).any(1)
    if outside.any():
        hint = " A single output is target=0: use at_most to lower it." * bool(sizes.prod() == 1)
        raise ValueError(
            f"target={target[outside][0].squeeze().tolist()} is outside the model's output, whose "
            f"rows have shape {tuple(output.shape[1:])}.{hint}"
        )
    indices = list((target % sizes).unbind(1))
    axis = _class_axis(output.dim(), class_dim)
    column = indices.pop(axis - 1)
    if not indices:
        return output, column
    rows = torch.arange(len(output), device=output.device)
    return output.movedim(axis, -1)[(rows, *indices)], column


def _class_axis(rank: int, class_dim: int | None) -> int:
    if class_dim is None:
        return rank - 1 if rank <= 3 else 1
    if not -rank < class_dim < rank or class_dim == 0:
        raise ValueError(f"class_dim={class_dim} is not a class axis of an output of rank {rank}.")
    return class_dim % rank
