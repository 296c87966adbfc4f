"""The parts of the photo benchmark that stand beside LIME, on the same superpixels and fill."""

from importlib.util import find_spec

import numpy as np
import torch

from captum_constrained import ConstrainedAttribution
from captum_constrained.comparison.lime import image_lime
from captum_constrained.comparison.regions import ranked_regions
from captum_constrained.projectors import Hide, Superpixels
from tests.benchmarks.photo_setup import Metered


def mean_fill(photo, segments):
    ids, channels = segments.flatten(), photo.double().flatten(1)
    means = torch.stack([torch.bincount(ids, each) / torch.bincount(ids) for each in channels])
    return means[:, segments].to(photo.dtype)


def segments_of(photo):
    return Superpixels().segment(photo[None])[0, 0]


def lime_package(bench, photo, target):
    from lime.lime_image import LimeImageExplainer

    segments = segments_of(photo).cpu().numpy()

    @torch.no_grad()
    def probabilities(batch):
        images = torch.from_numpy(batch).to(photo).permute(0, 3, 1, 2).contiguous()
        return bench.model(images).float().softmax(1).cpu().numpy()

    found = LimeImageExplainer(random_state=0).explain_instance(
        photo.permute(1, 2, 0).float().cpu().numpy(),
        probabilities,
        labels=(target,),
        top_labels=None,
        num_samples=bench.lime_samples,
        batch_size=bench.lime_batch,
        segmentation_fn=lambda _: segments,
    )
    weights = np.array([weight for _, weight in sorted(found.local_exp[target])])
    return torch.from_numpy(weights[segments]).to(photo.device)


def captum_lime(bench, photo, target):
    segments = segments_of(photo)
    torch.manual_seed(0)
    lime = image_lime(lambda images: bench.model(images.to(photo.dtype)).float().softmax(1))
    return lime.attribute(
        photo[None],
        baselines=mean_fill(photo, segments)[None],
        target=target,
        feature_mask=segments[None, None],
        n_samples=bench.lime_samples,
        perturbations_per_eval=bench.lime_batch,
    )[0, 0]


def side_by_side(bench, ours, targets, measure, title):
    """Time `ours` and LIME on one photo per call, and `measure` what each returns."""
    photos = bench.boxed_photos()[0]
    runs = {"ours": ours, "Captum Lime": captum_lime}
    if find_spec("lime"):
        runs["lime package"] = lime_package
    if bench.device.type != "cpu":  # Each batch size has kernels to load.
        for run in runs.values():
            run(bench, photos[0], targets[0])
    seconds, values = {name: [] for name in runs}, {name: [] for name in runs}
    for number, (photo, target) in enumerate(zip(photos, targets, strict=True)):
        for name, run in runs.items():
            if name == "Captum Lime" and len(runs) > 2 and number >= max(1, len(photos) // 10):
                continue  # Only its speed is needed, and that is the same on every photo.
            result, took = bench.timed(run, bench, photo, target)
            seconds[name].append(took)
            values[name].append(measure(result, photo, number))
        latest = {name: round(each[-1], 3) for name, each in values.items() if len(each) > number}
        print(f"photo {number}:", latest, flush=True)
    for name in runs:
        print(
            f"{name}: {np.mean(seconds[name]):.3f} s a photo, {title} "
            f"{np.mean(values[name]):.3f} over {len(values[name])} photos"
        )
    ours_seconds, *others = (np.mean(each) for each in seconds.values())
    print(f"{min(others) / ours_seconds:.1f} times faster than the faster LIME")
    return min(others)


def against_lime(bench, **options):
    """`attribute`: the share of its ten hottest superpixels inside the object's box."""
    photos, classes, boxes = bench.boxed_photos()
    method = ConstrainedAttribution(bench.model)
    method.attribute(photos[:1], **options)

    def ours(_, photo, target):
        return method.attribute(photo[None], target, **options)[0, 0]

    def share_in_box(heat, photo, number):
        segments = segments_of(photo)
        hottest = ranked_regions(heat, segments)[0][:10]
        return boxes[number][torch.isin(segments, hottest)].float().mean().item()

    lime_seconds = side_by_side(bench, ours, classes.tolist(), share_in_box, "share in box")
    in_one_call(bench, lambda each: each.attribute(photos, classes, **options), lime_seconds)


def removal_against_lime(bench):
    """Superpixels hidden to change the decision; LIME's are hidden in its order. A miss is all."""
    photos = bench.boxed_photos()[0]
    with torch.no_grad():
        targets = [int(bench.model(photo[None]).argmax()) for photo in photos]
    method = ConstrainedAttribution(bench.model)
    options = {"constraints": Hide("mean")}
    method.explain(photos[:1], **options)

    def ours(_, photo, target):
        return method.explain(photo[None], target, **options)

    @torch.no_grad()
    def hidden(result, photo, number):
        segments = segments_of(photo)
        fill, count = mean_fill(photo, segments), int(segments.max()) + 1
        if isinstance(result, torch.Tensor):
            order = ranked_regions(result, segments)[0]
            sets = (order[:size] for size in range(1, count))
        else:
            sets = [segments.new_tensor(result.changed[0])]
        for regions in sets:
            without = torch.where(torch.isin(segments, regions), fill, photo)
            if bench.model(without[None]).argmax() != targets[number]:
                return len(regions)
        return count

    lime_seconds = side_by_side(bench, ours, targets, hidden, "superpixels hidden")
    in_one_call(bench, lambda each: each.explain(photos, **options), lime_seconds)


def in_one_call(bench, run, lime_seconds):
    """All photos as one batch: first metered, which also warms a GPU up, and then timed."""
    metered, count = Metered(bench.model), len(bench.boxed_photos()[0])
    _, metered_seconds = bench.timed(run, ConstrainedAttribution(metered))
    _, seconds = bench.timed(run, ConstrainedAttribution(bench.model))
    print(
        f"all photos in one call: {seconds / count:.3f} s a photo, "
        f"{lime_seconds * count / seconds:.1f} times faster than the faster LIME"
    )
    print(
        f"{metered.forwards / count:.1f} forward and {metered.gradients / count:.1f} backward "
        f"passes a photo; time inside the model: {metered.seconds / metered_seconds:.1%}"
    )
