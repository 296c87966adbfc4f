"""Networks on real photographs: against LIME, DDN and FMN, and coverage.

python -m tests.benchmarks.photos lime --model resnet18.a1_in1k --photos 40
"""

import argparse
import sys
import time
import types

import numpy as np
import torch

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import Bounds, Superpixels
from tests.benchmarks.peers import timed
from tests.shared import DATA, boxed_photos, pretrained, read_photos

LIME_SAMPLES = 1000
LIME_BATCH = 8  # The fastest on two cores.


class Metered(torch.nn.Module):
    """Counts a model's gradient evaluations, and times its forward and backward passes."""

    def __init__(self, model):
        super().__init__()
        self.model, self.seconds, self.gradients = model, 0.0, 0

    def forward(self, images):
        self.start()
        logits = self.model(images)
        self.stop()
        if images.requires_grad:
            logits.register_hook(self.start)
            images.register_hook(self.stop)
        return logits

    def start(self, gradient=None):
        self.started = time.perf_counter()

    def stop(self, gradient=None):
        self.seconds += time.perf_counter() - self.started
        self.gradients += 0 if gradient is None else len(gradient)


def share_in_box(heat, segments, box):
    """Share of the area of the ten hottest superpixels that lies inside the object's box."""
    ids = segments.flatten()
    scores = torch.bincount(ids, heat.flatten().double()) / torch.bincount(ids).clamp(min=1)
    return box[torch.isin(segments, scores.topk(10).indices)].float().mean().item()


def lime_package(model, photo, target):
    from lime.lime_image import LimeImageExplainer

    segments = Superpixels().segment(photo[None])[0, 0].numpy()

    @torch.no_grad()
    def probabilities(batch):
        images = torch.from_numpy(batch).permute(0, 3, 1, 2).contiguous()
        return model(images).softmax(1).numpy()

    found = LimeImageExplainer(random_state=0).explain_instance(
        photo.permute(1, 2, 0).numpy(),
        probabilities,
        labels=(target,),
        top_labels=None,
        num_samples=LIME_SAMPLES,
        batch_size=LIME_BATCH,
        segmentation_fn=lambda _: segments,
    )
    weights = np.array([weight for _, weight in sorted(found.local_exp[target])])
    return torch.from_numpy(weights[segments])


def captum_lime(model, photo, target):
    from captum.attr import Lime

    mask = Superpixels().segment(photo[None])
    ids = mask.flatten()
    means = torch.stack([torch.bincount(ids, c.flatten()) / torch.bincount(ids) for c in photo])
    return Lime(lambda images: model(images).softmax(1)).attribute(
        photo[None],
        baselines=means[:, mask[0, 0]][None],
        target=target,
        feature_mask=mask,
        n_samples=LIME_SAMPLES,
        perturbations_per_eval=LIME_BATCH,
    )[0, 0]


def against_lime(model, size, count):
    """Default `attribute`, one photo per call, beside LIME on the same superpixels."""
    photos, classes, boxes = (part[:count] for part in boxed_photos(size))
    metered = Metered(model)
    method = ConstrainedAttribution(metered)
    method.attribute(photos[:1])
    metered.seconds = 0.0
    runs = {
        "ours": lambda _, photo, target: method.attribute(photo[None], target)[0, 0],
        "lime package": lime_package,
        "Captum Lime": captum_lime,
    }
    seconds, shares = {name: [] for name in runs}, {name: [] for name in runs}
    for number, (photo, target, box) in enumerate(zip(photos, classes, boxes, strict=True)):
        segments = Superpixels().segment(photo[None])[0, 0]
        for name, run in runs.items():
            if name == "Captum Lime" and number >= max(1, count // 10):
                continue  # Only its speed is needed, and that is the same on every photo.
            heat, took = timed(run, model, photo, int(target))
            seconds[name].append(took)
            shares[name].append(share_in_box(heat, segments, box))
        print(f"photo {number}:", {name: round(shares[name][-1], 3) for name in list(runs)[:2]})
    for name in runs:
        print(
            f"{name}: {np.mean(seconds[name]):.2f} s a photo, share in box "
            f"{np.mean(shares[name]):.3f} over {len(shares[name])} photos"
        )
    peer = min(np.mean(seconds["lime package"]), np.mean(seconds["Captum Lime"]))
    print(f"{peer / np.mean(seconds['ours']):.0f} times faster than the faster LIME")
    print(f"time inside the model: {metered.seconds / sum(seconds['ours']):.1%}")


def coverage(model, size, count):
    """How often each of a photo's top three labels can be raised to 0.95 with 10 superpixels."""
    photos = read_photos(sorted((DATA / "images").glob("*.jpg"))[:count], size)
    with torch.no_grad():
        labels = torch.cat([model(batch).topk(3).indices for batch in photos.split(8)])
    # Refining only shrinks a change that already meets the goal, so it cannot alter coverage.
    found = ConstrainedAttribution(model).explain(
        photos.repeat_interleave(3, 0),
        labels.flatten(),
        at_least=0.95,
        constraints=[Superpixels(10), Bounds(0, 1)],
        max_steps=30,
        refine=False,
    )
    print(
        f"reached 0.95 for {found.success.sum()} of {len(found)} labels; gradients: median "
        f"{np.median(found.iterations):.0f}, most {found.iterations.max()}"
    )


def against_attacks(model, size, count, steps=30):
    """Unconstrained changes of the decision, beside DDN and FMN with twice the gradients."""
    # adv-lib imports visdom only to plot, and visdom no longer installs.
    sys.modules.setdefault("visdom", types.ModuleType("visdom"))
    from adv_lib.attacks import ddn, fmn

    photos = boxed_photos(size)[0][:count]
    metered = Metered(model.requires_grad_(False))
    found = ConstrainedAttribution(metered).explain(photos, constraints=Bounds(0, 1))
    print(f"ours: median L2 {np.median(found.distance):.4f}, {found.success.sum()} of {count} met,")
    print(f"  {metered.gradients / count:.0f} gradients a photo")
    labels = torch.from_numpy(found.target.copy())
    for name, attack, options in (("DDN", ddn, {"levels": None}), ("FMN", fmn, {"norm": 2})):
        batches = zip(photos.split(8), labels.split(8), strict=True)
        changed = torch.cat([attack(model, x, y, steps=2 * steps, **options) for x, y in batches])
        sizes = (changed - photos).flatten(1).norm(dim=1)
        sizes[model(changed).argmax(1) == labels] = torch.inf
        ratio = np.median(found.distance / sizes.numpy())
        print(f"{name}: median L2 {np.median(sizes):.4f}; ours over theirs, median {ratio:.3f}")


def refinement(model, size, count):
    """With 10 superpixels: the final change beside the first that lowers confidence to a sixth."""
    photos = boxed_photos(size)[0][:count]
    with torch.no_grad():
        goal = torch.cat([model(batch).softmax(1).amax(1) for batch in photos.split(8)]) / 6
    options = {"at_most": goal, "constraints": [Superpixels(10), Bounds(0, 1)]}
    metered = Metered(model)
    first = ConstrainedAttribution(model).explain(photos, refine=False, **options)
    final, seconds = timed(ConstrainedAttribution(metered).explain, photos, **options)
    print(f"below the first hit: median {1 - np.median(final.distance / first.distance):.0%}")
    print(
        f"{seconds / count:.2f} s a photo; time inside the model: {metered.seconds / seconds:.1%}"
    )


def main():
    parts = {
        "lime": against_lime,
        "coverage": coverage,
        "attacks": against_attacks,
        "refinement": refinement,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--model", default="resnet18.a1_in1k")
    parser.add_argument("--photos", type=int, default=16)
    arguments = parser.parse_args()
    model, size = pretrained(arguments.model)
    for part in arguments.parts:
        print(f"== {part}: {arguments.model}, {arguments.photos} photos")
        parts[part](model, size, arguments.photos)


if __name__ == "__main__":
    main()
