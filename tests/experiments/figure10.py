"""Deutch and Frost's Figure 10: raising the top three labels of photos that a network doubts.

python -m tests.experiments.figure10
"""

import torch
from tqdm import tqdm

from captum_constrained import ConstrainedAttribution
from captum_constrained.projectors import Bounds, Superpixels
from tests.shared import DATA, pretrained, read_photos

from . import curves

BETAS = [0.55, 0.65, 0.75, 0.85, 0.95]
LEVELS = 255
SEARCHES = {
    "boundary, first success": {"refine": False},
    "gradient, steps of 0.25": {"method": "gradient", "step_size": 0.25},
}


@torch.no_grad()
def least_certain(model, size, paths, count):
    """The photos whose top label has the lowest confidence, and their top three labels."""
    photos = read_photos(paths, size)
    top = torch.cat([model(batch) for batch in photos.split(4)]).softmax(1).topk(3)
    chosen = top.values[:, 0].argsort()[:count]
    low, high = top.values[chosen, 0].aminmax()
    print(f"{len(chosen)} of {len(photos)} photos, with top confidence {low:.2f} to {high:.2f}")
    return photos[chosen], top.indices[chosen]


def measure(model, photos, labels, betas):
    explainer, lines = ConstrainedAttribution(model), []
    for photo, targets in zip(tqdm(photos, unit="photo", disable=None), labels, strict=True):
        copies = photo.expand(len(targets), -1, -1, -1)
        shared = {
            "constraints": [Superpixels(10), Bounds(0, 1)],
            "feature_mask": Superpixels().segment(photo[None]),
            "max_steps": 30,
        }
        for name, search in SEARCHES.items():
            for beta in betas:
                found = explainer.explain(copies, targets, at_least=beta, **shared, **search)
                lines.append(curves.outcomes(found, name, beta))
    print(sum((line.status == "already_met").sum() for line in lines), "cases start above beta")
    table = curves.means(lines)
    return table.assign(distance=LEVELS * table.distance)


def main(arguments=None):
    parser = curves.command_line(__doc__, "docs/images/figure10.png")
    parser.add_argument("--model", default="inception_v3.tv_in1k")
    parser.add_argument("--photos", type=int, default=10, help="the paper has 60")
    parser.add_argument("--among", type=int, default=100, help="how many photos to choose from")
    parser.add_argument("--betas", type=float, nargs="+", default=BETAS)
    options = parser.parse_args(arguments)
    paths = sorted(DATA.glob("images*/*.jpg"))[: options.among]
    if not paths:
        parser.error(f"no photos in {DATA / 'images'}; set CAPTUM_CONSTRAINED_DATA")
    model, size = pretrained(options.model)
    table = measure(model, *least_certain(model, size, paths, options.photos), options.betas)
    print(table.round(3).to_string(index=False))

    figure = curves.new_figure()
    panels = curves.three_panels(figure, f"Mean L2 distance, pixels from 0 to {LEVELS}")
    curves.draw(panels, table)
    curves.mark_published(panels["coverage"], 0.95, 0.55, "the paper")
    curves.mark_published_limit(panels["distance"], 400)
    curves.save(figure, options.output)
    return table


if __name__ == "__main__":
    main()
