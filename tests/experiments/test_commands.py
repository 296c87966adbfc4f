"""Each experiment runs at a small size, and its searches come out in the order that they must."""

import numpy as np

from . import figure9, figure10, rivelo


def run(experiment, tmp_path, arguments):
    result = experiment.main([*arguments.split(), "--output", str(tmp_path / "plot.png")])
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    return result


def test_figure9(tmp_path):
    for table in run(figure9, tmp_path, "--rows 12 --betas 0.6 0.85").values():
        coverage, distance = (
            table.pivot(index="beta", columns="method", values=name)
            for name in ("coverage", "distance")
        )
        assert (coverage.exact >= coverage[["alternating", "greedy"]].max(axis=1)).all()
        assert (distance["exact, on greedy's cases"] <= distance.greedy + 1e-6).all()


def test_figure10(data, resnet18, tmp_path):
    arguments = "--model resnet18.a1_in1k --photos 1 --among 8 --betas 0.55"
    table = run(figure10, tmp_path, arguments)
    assert list(table.method) == list(figure10.SEARCHES)
    assert (table.coverage > 0).all() and table.iterations.between(0, 30).all()


def test_rivelo(data, tmp_path):
    sizes = run(rivelo, tmp_path, "--reviews 40")
    compacted = sizes["greedy, compacted"]
    assert np.isfinite(sizes.exact).any() and (compacted <= sizes.greedy).all()
    assert (sizes.exact <= compacted)[compacted <= rivelo.MOST_WORDS].all()
