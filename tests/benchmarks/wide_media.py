"""The wide benchmark's images and texts."""

import numpy as np
import torch
from skimage import data
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import captum_constrained
from captum_constrained.projectors import (
    Ball,
    Bounds,
    DecreaseOnly,
    Linear,
    Pixels,
    Removal,
    Superpixels,
)
from tests import real_text, shared


def photos(size):
    """Four photos that come with scikit-image."""
    loaded = (data.astronaut(), data.coffee(), data.rocket(), data.chelsea())
    batches = (torch.tensor(photo).permute(2, 0, 1)[None] / 255 for photo in loaded)
    return torch.cat([torch.nn.functional.interpolate(one, size, mode="area") for one in batches])


def image_families(size):
    return {
        "superpixels": {"constraints": [Superpixels(10), Bounds(0, 1)]},
        "pixels": {"constraints": [Pixels(0.01), Bounds(0, 1)]},
        "box": {"constraints": [DecreaseOnly(), Bounds(0, 1)]},
        "ball": {"constraints": [Ball(2.0), Bounds(0, 1)]},
        "rows": {"constraints": Linear(torch.ones(3, size, size), 0, equality=True, change=True)},
        "removal": {"constraints": [Superpixels(10), Removal(0.5)], "norm": 0},
    }


def vit():
    from transformers import AutoModelForImageClassification

    model = AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224").eval()
    return lambda images: model.requires_grad_(False)(2 * images - 1).logits


def images(timer):
    timer.heading("One photo", "explain", "attribute", "Memory")
    resnet = shared.pretrained("resnet18.a1_in1k")[0]
    method = captum_constrained.ConstrainedAttribution(resnet)
    method.explain(photos(64)[:1])
    for name, options in image_families(224).items():
        calls = method.explain, method.attribute
        timer.line(f"ResNet-18, {name}", calls, photos(224), [1], memory=True, **options)
    # A gradient takes a second here, so a few steps show the cost that the search adds to it.
    slow, options = timer.times(3), {"max_steps": 4, "constraints": Superpixels(10)}
    for name, load, size in (
        ("ResNet-18, 1,024 pixels", lambda: resnet, 1024),
        ("ViT-B", vit, 224),
    ):
        if timer.wants(f"{name}, 4 steps"):
            model, photo = load(), photos(size)[:1]
            method = captum_constrained.ConstrainedAttribution(model)
            calls = method.explain, method.attribute
            slow.line(f"{name}, 4 steps", calls, photo, [1], memory=True, **options)
            timer.show(f"{name}, a gradient", timer.written(_gradient_time(slow, model, photo)))


def _gradient_time(timer, model, photo):
    photo = photo.clone().requires_grad_()
    return timer.measure(lambda: torch.autograd.grad(model(photo).max(), photo))[0]


def text(timer):
    sizes = timer.heading_by_size("Reviews, by call and rows", "Memory")
    unseen, _, texts, labels = real_text.reviews()
    reviews = (unseen * 3)[: timer.rows]
    wide = CountVectorizer(binary=True, ngram_range=(1, 2), max_features=50_000)
    matrix = wide.fit_transform(texts)
    logistic = make_pipeline(TfidfVectorizer(), LogisticRegression(C=3)).fit(texts, labels)
    trees = RandomForestClassifier(50, random_state=1)
    words = make_pipeline(CountVectorizer(binary=True, max_features=5000), clone(trees))
    words.fit(texts, labels)
    trees.fit(matrix, labels)
    for label, model, rows, counts in (
        ("logistic, texts", logistic, reviews, sizes),
        ("forest, texts", words, reviews, sizes),
        ("black box, texts", words.predict_proba, reviews, sizes),
        ("forest, 50,000 columns", trees, wide.transform(reviews), sizes),
        ("black box, 50,000 columns", trees.predict_proba, wide.transform(reviews), sizes),
    ):
        _removals(timer, label, model, rows, counts)

    timer.heading("3 documents of 5,000 words", "explain", "attribute", "Memory")
    every = " ".join(unseen).split()
    documents = [" ".join(part) for part in np.array_split(np.array(every[:15_000], object), 3)]
    for label, model in (
        ("logistic", logistic),
        ("forest", words),
        ("black box", words.predict_proba),
    ):
        _removals(timer, f"{label}, long texts", model, documents, [3])


def _removals(timer, label, model, rows, sizes):
    if timer.wants(label):
        method = captum_constrained.RemovalAttribution(model)
        timer.measure(lambda: method.explain(rows[:1], max_size=5))
        timer.line(label, (method.explain, method.attribute), rows, sizes, memory=True, max_size=5)
