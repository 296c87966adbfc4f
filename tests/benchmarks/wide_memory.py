"""The wide benchmark's largest inputs: a camera's photo, and a text of a million characters."""

import io
from functools import partial

import torch
from matplotlib.figure import Figure
from skimage import data

from captum_constrained import ConstrainedAttribution, RemovalAttribution
from tests import real_text, shared

LONGEST_TEXT = 1_000_000


def largest(timer):
    timer.heading("The largest inputs", "Time", "Memory")
    timer = timer.times(8)
    _photo(timer)
    _sentences(timer)


def _photo(timer):
    """It takes 144 MB itself, and a result holds six times that."""
    change, ranking = "4,000 pixels, explain", "4,000 pixels, attribute, 3 steps"
    if not timer.wants(change, ranking):
        return
    resize = torch.nn.functional.interpolate
    cat = torch.tensor(data.chelsea()).permute(2, 0, 1)[None].contiguous() / 255
    photo, resnet = (
        resize(cat, (3000, 4000), mode="bilinear"),
        shared.pretrained("resnet18.a1_in1k")[0],
    )
    method = ConstrainedAttribution(lambda images: resnet(resize(images, 224, mode="area")))
    _draw(method.explain(cat, max_steps=1))  # Loads the libraries.
    if found := timer.once(change, partial(method.explain, photo)):
        timer.once(f"{change}, its plot", partial(_draw, found))
    del found
    timer.once(ranking, partial(method.attribute, photo, max_steps=3))


def _draw(found):
    figure = Figure()
    found.plot(ax=figure.subplots(1, 3))
    figure.savefig(io.BytesIO())


def _sentences(timer):
    """On a plateau, where only removing every sentence helps, the search holds the largest sets."""
    for label, make in (
        ("A million characters, reviews", _reviews),
        ("A million characters, plateau", _plateau),
    ):
        if timer.wants(label):
            model, text = make()
            timer.once(label, partial(RemovalAttribution(model).explain, [text], unit="sentence"))


def _reviews():
    return real_text.logistic(), " ".join(real_text.reviews()[0])[:LONGEST_TEXT]


def _plateau():
    return lambda texts: [float("a" in text) for text in texts], "a\n" * (LONGEST_TEXT // 2)
