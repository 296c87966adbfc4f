"""Removing tokens from models of integer ids."""

import itertools

import pytest
import torch
from torch import nn

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import Ball, Bounds, Frozen, MaxChanged, Removal

from .models import tiny_bert

#                      pad start good great bad dull
SENTIMENT = torch.tensor([0.0, 9, 1, 3, -2, 0.1])
IDS = torch.tensor([[1, 2, 3, 5, 2, 4, 0], [1, 4, 5, 4, 3, 0, 0]])


class Bag(nn.Module):
    """The sum of its tokens' sentiments, beside positions that are looked up too."""

    def __init__(self, arrange=lambda ids: ids, axis=1):
        super().__init__()
        self.places = nn.Embedding.from_pretrained(torch.zeros(9, 1))
        self.words = nn.Embedding.from_pretrained(SENTIMENT[:, None], padding_idx=0)
        self.arrange, self.axis = arrange, axis

    def forward(self, ids):
        places = self.places(torch.arange(ids.shape[1])).sum()
        return self.words(self.arrange(ids)).sum(self.axis) + places - 9


@pytest.mark.parametrize(
    "model",
    [Bag(), Bag(torch.t, 0), Bag(torch.clone), Bag(lambda ids: ids[:, :-1]), Bag().forward],
)
@pytest.mark.parametrize("dtype", [torch.int64, torch.int32])
def test_the_fewest_tokens_go_and_special_ones_stay(model, dtype):
    method = ConstrainedAttribution(lambda ids: model(ids), "sigmoid", special_tokens=[0, 1])
    found = method.explain(IDS.to(dtype))
    assert found.counterfactual.tolist() == [[1, 0, 0, 5, 2, 4, 0], [1, 0, 5, 4, 3, 0, 0]]
    assert found.counterfactual.dtype == dtype and torch.equal(found.inputs, IDS.to(dtype))
    assert found.changed == [[1, 2], [1]] and found.distance.tolist() == [2, 1]
    assert repr(found).startswith("row 0: x[1] 2 -> 0, x[2] 3 -> 0; class 0 0.96 -> 0.29, now off")
    assert "Removed: feature 1, feature 2" in found.plot().axes[0].get_title()


def test_options():
    method = ConstrainedAttribution(Bag(), "sigmoid", special_tokens=[0, 1])
    assert ConstrainedAttribution(Bag(), "sigmoid").explain(IDS[:1]).changed == [[0]]
    assert method.explain(IDS[:1], constraints=Removal(4)).counterfactual[0, 2] == 4
    assert method.explain(IDS[:1], baselines=4).changed == [[2]]
    assert method.explain(IDS[:1], constraints=MaxChanged(1)).status[0] == "not_found"
    assert method.explain(IDS[:1], constraints=Frozen(1)).changed == [[2, 4]]
    assert method.explain(IDS[:1], at_least=0.99).changed == [[5]]
    by_word = method.explain(IDS[:1], at_most=0.2, feature_mask=torch.tensor([7, 7, 3, 5, 7, 4, 7]))
    assert by_word.counterfactual.tolist() == [[1, 0, 0, 5, 0, 4, 0]]
    assert by_word.changed == [[3, 7]]
    assert method.attribute(IDS[:1], abs=False).sign().tolist() == [[0, 1, 1, 0, 1, -1, 0]]
    assert method.attribute((IDS,), at_most=0.2)[0].shape == IDS.shape
    others = ConstrainedAttribution(Bag(), "sigmoid").alternatives(IDS[:1], 3)
    assert others.changed == [[0], [1, 2], [2, 4]]
    assert len(method.explain(IDS[:0])) == 0
    with torch.inference_mode():
        assert method.explain(IDS.clone()).changed == [[1, 2], [1]]


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: lambda i, a: m(i, attention_mask=a)])
def test_a_hugging_face_model_against_brute_force(wrap):
    model, ids, attention = tiny_bert()
    found = ConstrainedAttribution(wrap(model)).explain(
        ids, additional_forward_args=attention, internal_batch_size=5
    )
    assert model.training
    model.eval()
    ordinary = ids > 2
    assert torch.equal(found.counterfactual[~ordinary], ids[~ordinary])
    subsets = torch.tensor(list(itertools.product([False, True], repeat=ids.shape[1])))
    fewest = []
    for row, mask in enumerate(attention):
        allowed = subsets[~(subsets & ~ordinary[row]).any(1)]
        labels = model(ids[row] * ~allowed, mask.expand_as(allowed)).logits.argmax(1)
        flipping = {tuple(s.nonzero()[:, 0].tolist()) for s in allowed[labels != labels[0]]}
        chosen = tuple(found.changed[row])
        assert found.success[row] == (chosen in flipping) == bool(flipping)
        if flipping:
            assert not flipping & set(itertools.combinations(chosen, len(chosen) - 1))
            fewest.append(min(map(len, flipping)))
    assert len(fewest) >= 4 and found.distance[found.success].sum() <= sum(fewest) + 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": Ball(1)}, r"Ball\(radius=1, norm=2\) needs continuous inputs"),
        ({"constraints": [Removal(), Bounds(0, 5)]}, r"Bounds\(0, 5\) needs continuous"),
        ({"constraints": Removal("mean")}, "not for token ids"),
        ({"constraints": Removal(6)}, "holds 6, which is not among the model's 6"),
        ({"constraints": Removal(1), "baselines": 2}, "Keep one"),
        ({"baselines": 0.5}, "holds 0.5"),
        ({"norm": 2}, "norm=2 does not apply"),
        ({"scale": 2}, "scale does not apply"),
        ({"method": "gradient"}, 'method="gradient"'),
        ({"inputs": IDS + 3}, "inputs holds 6"),
        ({"inputs": (IDS, IDS > 0)}, "attention mask"),
    ],
)
def test_what_does_not_apply_is_refused_by_name(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ConstrainedAttribution(Bag(), "sigmoid").explain(**{"inputs": IDS, **options})


def test_other_mistakes():
    with pytest.raises(TypeError, match=r"nn\.Embedding.*RemovalAttribution"):
        ConstrainedAttribution(lambda ids: ids.float()).explain(IDS)
    with pytest.raises(ValueError, match="special_tokens is for integer"):
        ConstrainedAttribution(Bag(), special_tokens=[0]).explain(IDS.float())
    with pytest.raises(TypeError, match="special_tokens must be a whole number"):
        ConstrainedAttribution(Bag(), special_tokens=["[CLS]"])
