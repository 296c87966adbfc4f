"""The Captum interface, and real calls through Captum's own wrappers."""

import math

import numpy as np
import pytest
import torch
from captum.attr import Attribution, NoiseTunnel, Saliency, visualization
from captum.metrics import infidelity, sensitivity_max
from captum.robust import AttackComparator
from torch import nn

from captum_constrained import ConstrainedAttribution, NotMetWarning
from captum_constrained.projectors import Ball, Bounds, Frozen, MaxChanged, Removal, Superpixels

from .models import cnn, images, linear, mlp, rows

W = torch.tensor([[3.0, -2.0, 1.0, 0.5]], dtype=torch.float64)


def close(first, second, tolerance=1e-6):
    torch.testing.assert_close(first, second, atol=tolerance, rtol=tolerance)


def test_it_is_an_attribution():
    method = ConstrainedAttribution(mlp())
    assert isinstance(method, Attribution)
    assert method.get_name() == "Constrained Attribution"
    assert not method.multiplies_by_inputs and not method.has_convergence_delta()
    with pytest.raises(NotImplementedError):
        method.attribute_future(rows())


def test_attribute_averages_the_papers_two_directions():
    model, x = linear(W), rows(3, 4)
    m = model(x).sigmoid().detach()
    span = (((m + 5) / 6).logit() - (m / 6).logit()) / 2
    expected = span * W / W.square().sum()
    method = ConstrainedAttribution(model, "sigmoid")
    close(method.attribute(x, 0, False), expected, 1e-4)
    close(method.attribute(x), expected.abs(), 1e-4)
    assert (
        method.attribute(x, 0, False).sign()
        == Saliency(model).attribute(x.requires_grad_(), 0, False).sign()
    ).all()


def test_groups_share_their_length():
    method = ConstrainedAttribution(linear(W), "score")
    mask = torch.tensor([7, 7, -1, 3])
    found = method.explain(0 * W, at_least=13, feature_mask=mask, constraints=MaxChanged(1))
    assert found.changed == [[7]]
    close(found.attribution, torch.tensor([[1, 1, 0, 0]]).double() * math.sqrt(13) / 2, 1e-4)


def test_baselines_bound_or_replace():
    method, x = ConstrainedAttribution(linear(W), "score"), torch.ones(1, 4, dtype=torch.float64)
    faded = method.explain(x, at_most=0, baselines=0.25).counterfactual
    assert ((faded >= 0.25) & (faded <= 1)).all() and faded[0, 1] == 1
    replaced = method.explain(x, at_most=0.5, baselines=0.25, constraints=Removal(), norm=0)
    assert replaced.counterfactual.tolist() == [[0.25, 1, 1, 1]]


@pytest.mark.parametrize(
    "target", [2, -1, np.int64(2), torch.tensor(2), torch.tensor([2]), [2] * 5, np.full(5, 2), (2,)]
)
def test_forms_of_one_target(target):
    method = ConstrainedAttribution(mlp())
    assert torch.equal(method.attribute(rows(), target), method.attribute(rows(), 2))


def test_targets_per_row_and_predicted():
    model, x = mlp(), rows()
    method, wanted = ConstrainedAttribution(model), [0, 1, 2, 1, 0]
    found = method.explain(x, wanted, at_least=0.9)
    assert (model(found.counterfactual).softmax(1)[range(5), wanted] >= 0.9).all()
    assert method.explain(x).target.tolist() == model(x).argmax(1).tolist()
    flipped = method.explain(x, 1)
    assert ((model(flipped.counterfactual).argmax(1) == 1) != (model(x).argmax(1) == 1)).all()


@pytest.mark.parametrize(
    ("shape", "class_dim", "axis"), [((3, 4), None, 2), ((3, 4), 1, 1), ((3, 2, 2), None, 1)]
)
def test_tuple_targets(shape, class_dim, axis):
    inner = mlp(classes=12)
    method = ConstrainedAttribution(lambda x: inner(x).view(-1, *shape), class_dim=class_dim)
    for target in [(2, 1, 0)[: len(shape)], [(2, 1, 0)[: len(shape)], (0, 0, 1)[: len(shape)]]]:
        found = method.explain(rows(2), target, at_least=0.9)
        after = method.forward_func(found.counterfactual).softmax(axis)
        for row, index in enumerate(target if isinstance(target, list) else [target] * 2):
            assert after[row][index].item() == pytest.approx(found.confidence[row])
        assert found.success.all()


def test_output_kinds_agree():
    model, x = mlp(), rows()
    expected = ConstrainedAttribution(model).attribute(x, 1)
    for kind, last in [("probabilities", nn.Softmax(1)), ("log_probabilities", nn.LogSoftmax(1))]:
        close(
            ConstrainedAttribution(nn.Sequential(model, last), kind).attribute(x, 1), expected, 1e-3
        )


def test_one_logit_agrees_with_two():
    model, x = mlp(classes=1), rows()
    two = ConstrainedAttribution(lambda x: torch.cat([0 * model(x), model(x)], 1))
    expected = two.explain(x, 1, at_least=0.9).counterfactual
    for function, kind, target in [
        (model, "sigmoid", 0),
        (model, "logits", None),
        (lambda x: model(x).squeeze(), "sigmoid", None),
        (lambda x: model(x).sigmoid(), "probabilities", 0),
        (lambda x: nn.functional.logsigmoid(model(x)), "log_probabilities", 0),
    ]:
        found = ConstrainedAttribution(function, kind).explain(x, target, at_least=0.9)
        close(found.counterfactual, expected, 1e-4)


def test_labels_of_a_multi_label_model_are_independent():
    model, x = mlp(), rows()
    found = ConstrainedAttribution(model, "sigmoid").explain(x, 1)
    assert ((model(x)[:, 1] > 0) != (model(found.counterfactual)[:, 1] > 0)).all()
    np.testing.assert_allclose(found.confidence, 0.5, atol=0.01)


def test_tuple_inputs_and_extra_arguments():
    inner = mlp(8)

    def model(first, second, shift, factor, options):
        return factor * inner(
            torch.cat([first, second.flatten(1).double()], 1) + shift + options["by"]
        )

    inputs = (rows(5, 4), rows(5, 4, torch.float32).view(5, 2, 2))
    extras = (rows(5, 8), 2.0, {"by": rows(5, 1)})
    frozen = Frozen((torch.tensor([True, False, False, False]), torch.eye(2).bool()))
    found = ConstrainedAttribution(model).explain(
        inputs,
        0,
        additional_forward_args=extras,
        at_least=0.9,
        constraints=frozen,
        internal_batch_size=2,
    )
    assert (model(*found.counterfactual, *extras).softmax(1)[:, 0] >= 0.9).all()
    assert [(a.shape, a.dtype) for a in found.attribution] == [(a.shape, a.dtype) for a in inputs]
    assert not found.delta[0][:, 0].any() and not found.delta[1][:, [0, 1], [0, 1]].any()
    assert isinstance(ConstrainedAttribution(mlp()).attribute((rows(),)), tuple)


def test_an_image_beside_a_table():
    network, table = cnn(), mlp(classes=4, dtype=torch.float32)
    inputs = (images(), rows(2, dtype=torch.float32))
    found = ConstrainedAttribution(lambda a, b: network(a) + table(b)).explain(inputs)
    segments = Superpixels().segment(inputs[0])[0, 0]
    assert len(segments[(found.delta[0][0] != 0).any(0)].unique()) == 10
    assert found.success.all() and found.delta[1].all()


def test_hugging_face_model_on_embeddings():
    transformers = pytest.importorskip("transformers")
    config = transformers.DistilBertConfig(
        vocab_size=30, dim=16, n_layers=1, n_heads=2, hidden_dim=16, initializer_range=0.5
    )
    model = transformers.DistilBertForSequenceClassification(config)
    embeddings = model.get_input_embeddings()(torch.randint(30, (3, 7)))
    attention = torch.tensor([[1] * 7, [1] * 5 + [0] * 2, [1] * 3 + [0] * 4])

    def forward(embeddings, attention):
        return model(inputs_embeds=embeddings, attention_mask=attention)

    found = ConstrainedAttribution(forward).explain(
        embeddings,
        additional_forward_args=attention,
        feature_mask=torch.arange(7)[:, None],
        constraints=MaxChanged(2),
    )
    assert model.training
    model.eval()
    after = forward(found.counterfactual, attention).logits.argmax(1)
    assert found.success.all() and (after != forward(embeddings, attention).logits.argmax(1)).all()
    assert not found.delta[attention == 0].any() and max(map(len, found.changed)) <= 2


@pytest.mark.parametrize("shape", [(), (6, 2), (2, 2, 2, 3)])
def test_any_rank(shape):
    inner = nn.Linear(math.prod(shape), 2).double()
    x = rows(4, math.prod(shape)).view(4, *shape)
    found = ConstrainedAttribution(lambda x: inner(x.reshape(len(x), -1)), "score").explain(
        x, 0, at_most=inner(x.view(4, -1))[:, 0] - 0.05
    )
    assert found.attribution.shape == x.shape and found.success.all()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision(dtype):
    model, x = cnn().to(dtype), images().to(dtype)
    rules = [Superpixels(10), Bounds(0, 1), Ball(6)]
    found = ConstrainedAttribution(model).explain(x, constraints=rules)
    assert found.counterfactual.dtype == found.attribution.dtype == dtype
    assert found.success.all()
    assert (model(found.counterfactual).argmax(1) != model(x).argmax(1)).all()


def test_noise_tunnel_lines_up_per_row_arguments():
    method, x = ConstrainedAttribution(mlp()), rows(3)
    options = {
        "target": [0, 1, 2],
        "at_least": torch.tensor([0.9, 0.95, 0.7]),
        "feature_mask": torch.tensor([[0, 0, 1, 1, 2, 2], [0, 1, 2, 3, 4, 5], [0, 0, 0, 1, 1, 1]]),
        "constraints": Frozen(torch.eye(6)[:3].bool()),
    }
    smoothed = NoiseTunnel(method).attribute(x, nt_samples=4, stdevs=0.0, **options)
    close(smoothed, method.attribute(x, **options))


def test_noise_may_leave_the_box():
    tunnel, x = NoiseTunnel(ConstrainedAttribution(cnn())), images()
    rules = [Superpixels(10), Bounds(0, 1)]
    with pytest.warns(NotMetWarning, match=r"Superpixels\(10\) and Bounds\(0, 1\)"):
        assert tunnel.attribute(x, nt_samples=2, target=0, constraints=rules).isfinite().all()
    rules[1] = Bounds(0, 1, force=False)
    assert tunnel.attribute(x, nt_samples=2, stdevs=0.3, at_most=0.4, constraints=rules).any()


def test_sensitivity_and_infidelity():
    model, x = linear(torch.cat([W, -W])), rows(3, 4)
    method = ConstrainedAttribution(model)
    options = {"target": [0, 1, 0], "at_least": [0.9999999] * 3, "constraints": Ball([50.0] * 3)}
    assert (sensitivity_max(method.attribute, x, n_perturb_samples=3, **options) < 0.05).all()

    def perturb(inputs):
        noise = 0.1 * torch.randn_like(inputs)
        return noise, inputs - noise

    heat = method.attribute(x, 0, abs=False)
    assert (infidelity(model, perturb, x, heat, target=0, normalize=True) < 1e-8).all()
    last = images().contiguous(memory_format=torch.channels_last)
    scores = sensitivity_max(ConstrainedAttribution(cnn()).attribute, last, n_perturb_samples=2)
    assert scores.shape == (2,) and scores.isfinite().all()


def test_visualize_image_attr():
    heat = ConstrainedAttribution(cnn()).attribute(images(1))[0].permute(1, 2, 0).numpy()
    _, axes = visualization.visualize_image_attr(heat, use_pyplot=False)
    assert np.array_equal(axes.images[0].get_array() > 0, heat[..., 0] > 0)


def test_attack_comparator():
    model, x = mlp(), rows()
    method, labels = ConstrainedAttribution(model), model(x).argmax(1)
    comparator = AttackComparator(
        model, lambda out, target: (out.argmax(1) == target).double().mean()
    )
    comparator.add_attack(
        lambda inputs, target: method.explain(inputs, target).counterfactual,
        name="ours",
        additional_attack_arg_names=["target"],
    )
    assert comparator.evaluate(x, target=labels) == {"Original": 1, "ours": {"mean": 0}}
