"""Columns with no gradient are changed by trying their levels; brute force is the reference."""

import itertools

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import (
    Bounds,
    Categories,
    Frozen,
    Integer,
    Linear,
    MaxChanged,
    OneHot,
)

SIZES = (5, 4, 6)
LISTED = Categories({column: list(range(size)) for column, size in enumerate(SIZES)})
EVERY = torch.tensor(list(itertools.product(*map(range, SIZES)))).double()
WEIGHTS = torch.tensor([0.6, -0.3]).double()


class Embedded(nn.Module):
    """Three categories that interact, and two numbers that add to the logit."""

    def __init__(self, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.tables = nn.ModuleList(nn.Embedding(size, 3) for size in SIZES)
        self.head = nn.Sequential(nn.Linear(9, 8), nn.Tanh(), nn.Linear(8, 1))
        self.double()

    def of_codes(self, codes):
        parts = [table(codes[:, place].long()) for place, table in enumerate(self.tables)]
        return 6 * self.head(torch.cat(parts, 1))[:, 0]

    def forward(self, x):
        return self.of_codes(x) + x[:, 3:] @ WEIGHTS


def some_rows(count=8):
    random = torch.Generator().manual_seed(1)
    codes = EVERY[torch.randint(len(EVERY), (count,), generator=random)]
    return torch.cat([codes, torch.rand(count, 2, generator=random)], 1)


@torch.no_grad()
def cheapest(model, x, goal, norm, *, flat=False, most=5, numbers=True):
    """For each row, the least cost over all codes; the numbers' share has a closed form."""
    steps = (EVERY - x[:, None, :3]).abs()
    steps = steps.sign() if flat or norm == 0 else steps
    short = (goal - model.of_codes(EVERY) - (x[:, 3:] @ WEIGHTS)[:, None]).clamp(min=0)
    rest = short.sign() if norm == 0 else short / WEIGHTS.norm(2 if norm == 2 else torch.inf)
    costs = torch.cat([steps, rest[..., None]], 2)
    barred = ((costs > 0).sum(2) > most) | ((short > 0) & (not numbers))
    return costs.norm(norm or 1, dim=2).masked_fill(barred, torch.inf).amin(1).numpy()


@pytest.mark.parametrize("norm", [0, 1, 2])
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("domain", [LISTED, Integer(0, 1, 2)], ids=["listed", "whole"])
def test_levels_and_numbers_together(norm, seed, domain):
    model, x = Embedded(seed), some_rows()
    found = ConstrainedAttribution(model, "score").explain(
        x, at_least=3.0, norm=norm, constraints=domain
    )
    assert (model(found.counterfactual) >= 3).all()
    np.testing.assert_allclose(found.distance, cheapest(model, x, 3, norm), rtol=2e-3)


@pytest.mark.parametrize("most", [1, 2])
def test_a_limit_on_changes(most):
    model, x = Embedded(), some_rows()
    found = ConstrainedAttribution(model, "score").explain(
        x, at_least=3.0, norm=1, constraints=[LISTED, MaxChanged(most)]
    )
    np.testing.assert_allclose(found.distance, cheapest(model, x, 3, 1, most=most), rtol=0.02)


@pytest.mark.parametrize("frozen_weights", [False, True])
def test_a_model_of_categories_alone(frozen_weights):
    model, x = Embedded().requires_grad_(not frozen_weights), some_rows()
    x[:, 3:] = 0
    logit = float(model.of_codes(EVERY).detach().quantile(0.9))
    found = ConstrainedAttribution(lambda x: model.of_codes(x).sigmoid()).explain(
        x[:, :3], at_least=torch.tensor(logit).sigmoid(), norm=1, constraints=LISTED
    )
    np.testing.assert_allclose(found.distance, cheapest(model, x, logit, 1, numbers=False))


def test_a_sigmoid_that_cannot_be_seen_is_not_guessed():
    model, x = Embedded(), some_rows()[:, :3]
    function = torch.no_grad()(lambda x: model.of_codes(x).sigmoid())
    with pytest.raises(ValueError, match='output="label_probabilities"'):
        ConstrainedAttribution(function).explain(x, constraints=LISTED)
    found = ConstrainedAttribution(function, "label_probabilities").explain(x, constraints=LISTED)
    assert ((function(x) > 0.5) != (function(found.counterfactual) > 0.5)).all()


def test_category_columns_of_a_frame():
    model, x = Embedded(), some_rows()
    frame = pd.DataFrame(torch.cat([x, EVERY[:, [0, 1, 2, 0, 1]]]).numpy(), columns=list("abcuv"))
    frame = frame.astype(dict.fromkeys("abc", int)).astype(dict.fromkeys("abc", "category"))
    wide = Bounds(dict.fromkeys("uv", (-99, 99)))
    found = ConstrainedAttribution(model, "score", data=frame).explain(
        frame[:8], at_least=3.0, norm=1, scale=1, constraints=wide
    )
    np.testing.assert_allclose(found.distance, cheapest(model, x, 3, 1, flat=True), rtol=2e-3)


def test_one_hot_blocks_behind_argmax():
    model, x = Embedded(), some_rows()
    blocks = torch.arange(sum(SIZES)).split(SIZES)
    hot = [nn.functional.one_hot(x[:, place].long(), size) for place, size in enumerate(SIZES)]

    def function(x):
        codes = torch.stack([x[:, block].argmax(1) for block in blocks], 1)
        return model(torch.cat([codes, x[:, -2:]], 1))

    found = ConstrainedAttribution(function, "score").explain(
        torch.cat([*hot, x[:, 3:]], 1), at_least=3.0, constraints=list(map(OneHot, blocks))
    )
    np.testing.assert_allclose(found.distance, cheapest(model, x, 3, 2, flat=True), rtol=2e-3)


def test_codes_in_a_tensor_of_their_own():
    model, x = Embedded(), some_rows()
    method = ConstrainedAttribution(lambda c, u: model.of_codes(c) + u @ WEIGHTS, "score")
    found = method.explain((x[:, :3].long(), x[:, 3:]), at_least=3.0, norm=1)
    assert found.counterfactual[0].dtype == torch.long and "->" in str(found)
    np.testing.assert_allclose(found.distance, cheapest(model, x, 3, 1, flat=True), rtol=2e-3)
    with pytest.raises(ValueError, match="holds the code 9"):
        method.explain((torch.tensor([[9, 0, 0]]), x[:1, 3:]), at_least=3.0)


def test_columns_that_share_a_table_keep_to_their_own_codes():
    table = nn.Embedding.from_pretrained(torch.tensor([[0.0], [1], [50], [40], [60]]))
    method = ConstrainedAttribution(
        lambda c, u: table(c + torch.tensor([0, 2])).sum(1) + 0 * u, "score"
    )
    with pytest.warns(match="not met"):
        method.attribute((torch.tensor([[0, 0]]), torch.zeros(1, 1)), at_least=70)
    found = method.explain((torch.tensor([[0, 0]]), torch.zeros(1, 1)), at_least=60.5)
    assert found.counterfactual[0].tolist() == [[1, 2]]


def plans(x):
    return torch.tensor([-3.0, -4, 3, 4])[x[:, 0].long()] + 0.6 * x[:, 1]


PLANS, ROW = Categories({0: [0, 1, 2, 3]}), torch.tensor([[0.0, 0.5]])


def test_the_category_that_matters_gets_the_attribution():
    heat = ConstrainedAttribution(plans).attribute(ROW, at_least=0.9, norm=1, constraints=PLANS)
    assert heat.tolist() == [[2, 0]]
    assert ConstrainedAttribution(plans).attribute(ROW, norm=1, constraints=PLANS)[0, 0] > 0


def test_whole_numbers_keep_to_a_table_that_is_indexed():
    found = ConstrainedAttribution(plans).explain(ROW, norm=1, constraints=Integer(0))
    assert found.counterfactual.tolist() == [[2, 0.5]]


def test_alternatives_offer_the_category_and_the_number():
    found = ConstrainedAttribution(plans).alternatives(ROW, 3, constraints=PLANS)
    assert [list(each) for each in found.changed] == [[0], [1]]


@pytest.mark.parametrize(
    ("rule", "level"), [(Frozen(0), 0), (Bounds({0: (3, 3)}), 3), (Linear([[1, 1]], [2]), 2)]
)
def test_rules_hold_on_levels(rule, level):
    found = ConstrainedAttribution(plans).explain(ROW, norm=1, constraints=[PLANS, rule])
    assert found.success[0] and found.counterfactual[0, 0] == level


def test_a_rows_answer_is_its_own():
    method, x = ConstrainedAttribution(Embedded(), "score"), some_rows(3)
    together = method.explain(x, at_least=3.0, constraints=LISTED).counterfactual
    alone = method.explain(x, at_least=3.0, constraints=LISTED, internal_batch_size=1)
    torch.testing.assert_close(alone.counterfactual, together)
