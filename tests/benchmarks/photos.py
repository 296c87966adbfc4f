"""Networks on real photographs: against LIME, DDN and FMN, removal, coverage and scale.

python -m tests.benchmarks.photos lime removal --photos 40
python -m tests.benchmarks.photos lime removal --device cuda --dtype bfloat16 --weights FILE
"""

import argparse
import sys
import types
from functools import partial

import numpy as np
import torch

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import Bounds, Pixels, Removal, Superpixels
from tests.benchmarks.photo_lime import against_lime, removal_against_lime
from tests.benchmarks.photo_setup import Bench, Metered, add_arguments


def coverage(bench):
    """How often each of a photo's top three labels can be raised to 0.95 with 10 superpixels."""
    model, photos = bench.model, bench.plain_photos()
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


def against_attacks(bench, steps=30):
    """Unconstrained changes of the decision, beside DDN and FMN with twice the gradients."""
    # adv-lib imports visdom only to plot, and visdom no longer installs.
    sys.modules.setdefault("visdom", types.ModuleType("visdom"))
    from adv_lib.attacks import ddn, fmn

    model, photos = bench.model, bench.boxed_photos()[0]
    count = len(photos)
    metered = Metered(model.requires_grad_(False))
    found = ConstrainedAttribution(metered).explain(photos, constraints=Bounds(0, 1))
    print(f"ours: median L2 {np.median(found.distance):.4f}, {found.success.sum()} of {count} met,")
    print(f"  {metered.gradients / count:.0f} gradients a photo")
    labels = torch.tensor(found.target, device=photos.device)
    for name, attack, options in (("DDN", ddn, {"levels": None}), ("FMN", fmn, {"norm": 2})):
        batches = zip(photos.split(8), labels.split(8), strict=True)
        changed = torch.cat([attack(model, x, y, steps=2 * steps, **options) for x, y in batches])
        sizes = (changed - photos).flatten(1).float().norm(dim=1)
        sizes[model(changed).argmax(1) == labels] = torch.inf
        sizes = sizes.cpu().numpy()
        ratio = np.median(found.distance / sizes)
        print(f"{name}: median L2 {np.median(sizes):.4f}; ours over theirs, median {ratio:.3f}")


def refinement(bench):
    """With 10 superpixels: the final change beside the first that lowers confidence to a sixth."""
    model, photos = bench.model, bench.boxed_photos()[0]
    count = len(photos)
    with torch.no_grad():
        goal = torch.cat([model(batch).float().softmax(1).amax(1) for batch in photos.split(8)]) / 6
    options = {"at_most": goal, "constraints": [Superpixels(10), Bounds(0, 1)]}
    metered = Metered(model)
    first = ConstrainedAttribution(model).explain(photos, refine=False, **options)
    final, seconds = bench.timed(ConstrainedAttribution(metered).explain, photos, **options)
    print(f"below the first hit: median {1 - np.median(final.distance / first.distance):.0%}")
    print(
        f"{seconds / count:.2f} s a photo; time inside the model: {metered.seconds / seconds:.1%}"
    )


def scale(bench):
    """Time inside the model, and peak memory, for each kind of search. Try --size and --model."""
    photos = bench.boxed_photos()[0]
    box = Bounds(0, 1)
    searches = {
        "attribute": ("attribute", {}),
        "10 superpixels": ("explain", {"constraints": [Superpixels(10), box]}),
        "1% of pixels": ("explain", {"constraints": [Pixels(0.01), box]}),
        "removal": ("explain", {"constraints": [Superpixels(20), Removal("blur")], "norm": 0}),
    }
    ConstrainedAttribution(bench.model).attribute(photos[:1])
    for name, (call, options) in searches.items():
        metered = Metered(bench.model)
        _, seconds = bench.timed(getattr(ConstrainedAttribution(metered), call), photos, **options)
        print(
            f"{name}: {seconds / len(photos):.2f} s a photo, {metered.seconds / seconds:.0%} "
            f"inside the model; peak memory so far {bench.peak_megabytes():,.0f} MB"
        )


def main():
    parts = {
        "lime": against_lime,
        "paper": partial(against_lime, constraints=Superpixels(10)),
        "removal": removal_against_lime,
        "coverage": coverage,
        "attacks": against_attacks,
        "refinement": refinement,
        "scale": scale,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    add_arguments(parser, photos=16)
    arguments = parser.parse_args()
    bench = Bench(arguments)
    for part in arguments.parts:
        print(f"== {part}: {bench}")
        parts[part](bench)


if __name__ == "__main__":
    main()
