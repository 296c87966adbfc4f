"""How faithfully each method ranks a photo's superpixels.

python -m tests.benchmarks.photo_rankings --photos 40 --cache build/rankings

Every method explains the predicted class, on the same superpixels. Deletion is the mean share of
confidence left with the top 2, 5, 10, 20 and 30 hidden by their mean colour. Insertion is the same
with only those shown, capped at 1. Both are measured again with a blur, which no method searched
with. The peers' results are kept in the cache, so that each is computed once.
"""

import argparse
import json
from pathlib import Path

import pandas as pd
import torch
from captum.attr import FeatureAblation, IntegratedGradients
from torchvision.transforms.functional import gaussian_blur

from captum_constrained import ConstrainedAttribution
from captum_constrained.comparison.meter import metered
from captum_constrained.comparison.regions import ranked_regions
from captum_constrained.projectors import Superpixels
from tests.benchmarks.photo_lime import captum_lime, mean_fill, segments_of
from tests.benchmarks.photo_setup import Bench, Transformer, add_arguments

COUNTS = (2, 5, 10, 20, 30)


def ours(**options):
    def run(bench, photo, target):
        return ConstrainedAttribution(bench.model).attribute(photo[None], target, **options)[0, 0]

    return run


def grad_cam(bench, photo, target):
    """pytorch-grad-cam, at the layers that its manual recommends."""
    from pytorch_grad_cam import GradCAM
    from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget

    network = bench.model[1]
    is_transformer = isinstance(network, Transformer)
    if is_transformer:
        named = network.named_modules()
        layer = [module for name, module in named if name.endswith("layernorm_before")][-1]
    else:
        layer = network.layer4[-1]

    def as_map(values):
        if is_transformer:
            values = values[:, 1:].mT.unflatten(2, (14, 14))
        return values.float()

    with GradCAM(bench.model, [layer], as_map) as method:
        return torch.from_numpy(method(photo[None], [ClassifierOutputTarget(target)])[0])


def confidence_of(bench):
    return lambda images: bench.model(images.to(bench.dtype)).float().softmax(1)


def integrated_gradients(bench, photo, target):
    fill = mean_fill(photo, segments_of(photo))
    return (
        IntegratedGradients(confidence_of(bench))
        .attribute(
            photo[None].float(), fill[None].float(), target, internal_batch_size=bench.lime_batch
        )[0]
        .sum(0)
    )


def occlusion(bench, photo, target):
    """Each superpixel hidden by itself."""
    segments = segments_of(photo)
    return FeatureAblation(confidence_of(bench)).attribute(
        photo[None],
        mean_fill(photo, segments)[None],
        target,
        feature_mask=segments[None, None],
        perturbations_per_eval=bench.lime_batch,
    )[0, 0]


OURS = {"default": ours(), "quick": ours(max_steps=3), "paper": ours(constraints=Superpixels(10))}
PEERS = {
    "LIME": captum_lime,
    "Grad-CAM": grad_cam,
    "IG": integrated_gradients,
    "Occlusion": occlusion,
}


@torch.no_grad()
def faithfulness(bench, photo, target, order):
    segments, confidence = segments_of(photo), confidence_of(bench)
    tops = torch.stack([torch.isin(segments, order[:count]) for count in COUNTS])[:, None]
    deviation = bench.size / 20
    blurred = gaussian_blur(photo.float(), 2 * round(3 * deviation) + 1, deviation).to(photo)
    before, measures = confidence(photo[None])[0, target], {}
    for suffix, fill in {"": mean_fill(photo, segments), ", blur": blurred}.items():
        left = confidence(torch.where(tops, fill, photo))[:, target] / before
        alone = confidence(torch.where(tops, photo, fill))[:, target] / before
        measures[f"deletion{suffix}"] = left.mean().item()
        measures[f"insertion{suffix}"] = alone.clamp(max=1).mean().item()
    return measures


def measure(bench, run, photo, box):
    with torch.no_grad():
        target = int(bench.model(photo[None]).argmax())
    calls, segments = [], segments_of(photo)
    counting = bench.model.register_forward_hook(lambda *_: calls.append(1))
    with counting, metered(bench.model, photo) as cost:
        heat = run(bench, photo, target)
    order = ranked_regions(heat.detach().to(photo.device), segments)[0]
    return {
        **faithfulness(bench, photo, target, order),
        "top 3 in box": box[torch.isin(segments, order[:3])].float().mean().item(),
        "calls": len(calls),
        "passes": cost.forward_passes + cost.gradients,
        "order": order.tolist(),
    }


def results(bench, name, cache):
    """A record for each photo."""
    photos, _, boxes = bench.boxed_photos()
    setting = f"{bench.arguments.model}-{bench.size}-{bench.arguments.dtype}-{bench.lime_samples}"
    for number, (photo, box) in enumerate(zip(photos, boxes, strict=True)):
        path = cache / setting / name / f"{number}.json"
        if name in OURS or not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(measure(bench, (OURS | PEERS)[name], photo, box)))
        yield json.loads(path.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser, photos=40)
    parser.add_argument("--methods", nargs="+", choices=OURS | PEERS, default=[*OURS, *PEERS])
    parser.add_argument("--cache", type=Path, default=Path("build/rankings"), metavar="FOLDER")
    arguments = parser.parse_args()
    bench = Bench(arguments)
    means = {
        name: pd.DataFrame(results(bench, name, arguments.cache)).drop(columns="order").mean()
        for name in arguments.methods
    }
    print(f"{bench}\n{pd.DataFrame(means).T.round(3).to_string()}")


if __name__ == "__main__":
    main()
