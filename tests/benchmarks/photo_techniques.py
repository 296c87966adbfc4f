"""The four techniques of Deutch and Frost's section 8.1, by automatic measures.

python -m tests.benchmarks.photo_techniques --output FOLDER

The paper asked people which explanation they preferred. This is no such study: it runs `compare`
on photos whose objects have boxes, and writes a table and a plot that hold no photo.
"""

import argparse
from pathlib import Path

from captum_constrained import compare
from captum_constrained.projectors import Bounds, Pixels, Superpixels
from tests.benchmarks.photo_setup import Bench, add_arguments


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser, photos=30)
    parser.add_argument("--output", type=Path, required=True, metavar="FOLDER")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    bench = Bench(arguments)
    photos, classes, boxes = bench.boxed_photos()
    lime = {"n_samples": bench.lime_samples, "perturbations_per_eval": bench.lime_batch}
    limits = {
        "Unconstrained": [],
        "0.1% of pixels": Pixels(0.001),
        "10 superpixels": Superpixels(10),
    }
    methods = {"LIME": ("LIME", lime)}
    for name, limit in limits.items():
        methods[name] = ("Constrained", {"constraints": [limit, Bounds(0, 1)]})
    result = compare(bench.model, photos, classes, methods, boxes=boxes, show_progress=True)
    print(f"{bench}\n{result}")
    print(f"boxes cover {boxes.float().mean():.2f} of a photo, which is in_box by chance")
    result.table.to_csv(arguments.output / "photo_techniques.csv", float_format="%.4g")
    figure = result.plot_measures()
    figure.suptitle(str(bench), fontsize=10)
    figure.savefig(arguments.output / "photo_techniques.png")


if __name__ == "__main__":
    main()
