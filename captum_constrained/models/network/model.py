"""The user's network as a function of flat rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ...problem.goal import Scores
from ...torch_modules.extras import take_batched
from ...torch_modules.modes import EvaluationMode
from .outputs import NO_GRADIENT, NetworkLink, scores_in
from .targets import select

# Given the model, flat points, which of the call's rows they are, and the extra arguments.
Feed = Callable[[Callable[..., Any], Tensor, Tensor, tuple[Any, ...]], Any]
LOGITS = NetworkLink("logits")


@dataclass(frozen=True)
class Pass:
    """A forward pass whose graph is kept, so that a backward pass runs only if it is needed."""

    points: Tensor
    outputs: Tensor
    target: Tensor | None
    returned: Tensor  # The whole output, before the target's position was picked.

    def gradient(self, values: Tensor, keep_graph: bool = False) -> Tensor:
        """(N, D) gradient of each row's value; zero where it is not finite."""
        return self.gradients(values, [], keep_graph)[0]

    def gradients(
        self, values: Tensor, layers: list[Tensor], keep_graph: bool = False
    ) -> list[Tensor]:
        """The same, followed by the gradient at each of some layers' outputs."""
        gradient, *others = torch.autograd.grad(
            values, [self.points, *layers], torch.ones_like(values), keep_graph, allow_unused=True
        )
        if gradient is None:
            raise TypeError(NO_GRADIENT)
        pairs = zip(others, layers, strict=True)
        others = [torch.zeros_like(layer) if each is None else each for each, layer in pairs]
        return [gradient.nan_to_num(0.0, 0.0, 0.0), *others]


@dataclass(frozen=True)
class Network:
    """`forward_func` with its per-row extra arguments and targets; `feed` calls it on points."""

    forward_func: Callable[..., Any]
    output: str | None  # What the user said that it returns.
    class_dim: int | None
    feed: Feed
    count: int
    extras: tuple[Any, ...]
    target: Tensor | None
    link: NetworkLink = LOGITS  # Settled by the first forward pass.
    may_be_flat: bool = False  # Whether the search can do without any gradient.
    rows: Tensor | None = None  # Which of the call's `count` rows this is for; None for all.

    def take(self, rows: Tensor) -> Network:
        target = None if self.target is None else self.target[rows]
        return replace(self, target=target, rows=rows if self.rows is None else self.rows[rows])

    def forward(self, points: Tensor) -> Pass:
        with torch.enable_grad():
            leaf = points.detach().requires_grad_()
            try:
                output = self._call(leaf)
            except RuntimeError as error:
                if "Can't call numpy() on Tensor that requires grad" in str(error):
                    raise TypeError(NO_GRADIENT) from error
                raise
            outputs, target = select(output, self.target, self.class_dim)
            if self.may_be_flat:
                outputs = outputs + leaf[:, :0].sum().to(outputs.dtype)  # A gradient of zero.
            if not outputs.requires_grad:
                raise TypeError(NO_GRADIENT)
        return Pass(leaf, outputs, target, output)

    def outputs(self, points: Tensor) -> Tensor:
        """(N, classes) outputs, with no graph."""
        return select(self._call(points), self.target, self.class_dim)[0]

    def score(self, points: Tensor, batch_size: int) -> Scores:
        """Confidences of all rows, in batches."""
        batches = torch.arange(len(points), device=points.device).split(batch_size)
        with EvaluationMode(self.forward_func) as mode, mode.watching():
            parts = [self.take(rows).outputs(points[rows]) for rows in batches]
        return self.link.scores(torch.cat(parts))

    def _call(self, points: Tensor) -> Tensor:
        rows = torch.arange(self.count, device=points.device) if self.rows is None else self.rows
        extras = take_batched(self.extras, rows, self.count)
        # A copy, because a model may work on its input in place.
        output = scores_in(self.feed(self.forward_func, points.clone(), rows, extras))
        if output.dim() == 0 or len(output) != len(points):
            if len(points) > 1:
                raise ValueError(
                    f"forward_func returned shape {tuple(output.shape)} for {len(points)} rows. It "
                    "must give one output per row, for any number of rows; or pass "
                    "internal_batch_size=1."
                )
            output = output[None]  # The model squeezed its batch of one away.
        return output.to(points.device)
