"""A type checker sees the options of a user's call."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = """
from torch import Tensor, nn
import captum_constrained as cc
from captum_constrained.projectors import Bounds, Frozen, MaxChanged

class Mine:
    def project(self, points: Tensor, start: Tensor) -> Tensor:
        return points

def use(rows: Tensor, model: object) -> None:
    network, forest = cc.ConstrainedAttribution(nn.Linear(2, 2)), cc.ForestAttribution(model)
    linear, removal = cc.LinearAttribution(model), cc.RemovalAttribution(model)
    built_in, mixed = [Frozen(0), MaxChanged(2)], [Frozen(0), Mine()]
    found: cc.Explanation = network.explain(rows, 1, at_least=0.9, constraints=Mine())
    heat: Tensor = forest.attribute(rows, constraints=[Bounds(0, 1), Mine(), built_in])
    linear.explain(rows, target="good", constraints=(Frozen(0) & MaxChanged(1), [Mine()]))
    linear.explain(rows, constraints=mixed)
    removal.explain(["text"], unit="sentence", max_size=None)[0].to_frame()

    network.explain(rows, at_lest=0.9)  # call-arg
    forest.explain(rows, max_steps="many")  # arg-type
    forest.explain(rows, constraints=3)  # arg-type
    linear.attribute(rows, constraints=(Frozen(0), model))  # arg-type
    linear.explain(rows, constraints="age <= 3")  # arg-type
    removal.explain(["text"], unit="words")  # arg-type
    removal.explain(["text"]).statuses  # attr-defined
"""


def test_mypy_accepts_right_calls_and_rejects_wrong_ones(tmp_path, monkeypatch):
    """It is quick where `mypy` has been run before, as it shares that cache."""
    api = pytest.importorskip("mypy.api", reason="needs the dev extra")
    (tmp_path / "program.py").write_text(PROGRAM)
    monkeypatch.chdir(ROOT)
    report, _, _ = api.run([str(tmp_path / "program.py")])
    errors = re.findall(r"program\.py:(\d+): error: .*\[([\w-]+)\]", report)
    lines = enumerate(PROGRAM.splitlines(), 1)
    assert errors == [(str(n), line.split("# ")[1]) for n, line in lines if "# " in line], report
