"""Every tutorial runs from the repository alone, and what its prose claims holds.

The notebooks on photos are reduced when CAPTUM_CONSTRAINED_QUICK is set. A notebook's metadata
lists under "needs" the fixtures of the models that it downloads, such as "resnet18".
"""

import json
import os
import re
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

from . import shared

TUTORIALS = Path(__file__).parents[1] / "tutorials"
NOTEBOOKS = sorted(path.stem for path in TUTORIALS.glob("*.ipynb"))

# Run as a last cell, on the notebook's own variables.
CLAIMS = {
    "1_from_saliency_to_constraints": """
assert hidden.predicted_after[0] != CAT and kept.confidence[0] >= 0.5
assert free.success.all() and pixels.success.all() and regions.success.all()
assert (free.delta != 0).any(1).float().mean() > 0.95 and (pixels.delta != 0).any(1).sum() <= 501
assert free.distance < pixels.distance and len(regions.changed[0]) <= 10 and confidence <= 0.15
""",
    "2_debugging_a_network": """
assert accuracy > 0.95 and motifs.table["class"][1] == "class 8"
assert marked[test][motifs.rows(1).tolist()].all() and motifs.table.share[1] > 0.5
assert len(misread) > (found.labels != found.predicted).sum() / 2
assert shares.flawed.iloc[1] > 0.3 and shares.mended.iloc[1] < 0.1 < 0.8 < shares.mended.iloc[0]
assert all(marked[test][after.rows(n).tolist()].float().mean() < 0.8 for n in after.table.index)
assert bee_rank(flower) <= 10
""",
    "3_debugging_a_forest": """
assert np.median(abs(moves)) <= 2 and (moves > 0).any() and (deletions.delta <= 0).all()
assert deleted > 3 * inked and ink["2s read as 3"] > 1.5 * ink["2s read as 2"]
""",
    "4_loan_recourse": """
assert {"optimal", "infeasible"} <= set(found.status) and new_contract.any()
assert (model.predict(after) == "good").all() and after.Arrears.equals(before.Arrears)
assert after.Burden.equals(burden) and not (after.Amount % 500)[after.Amount != before.Amount].any()
assert stuck.blocked_by.tolist().count(("Amount >= 0.75 * original(Amount)",)) > 0.8 * len(stuck)
assert by_arrears.without_recourse["yes"] > 3 * by_arrears.without_recourse["no"]
assert accepted["smallest"] < 0.85 < accepted["lasting"] and len(options) > 2
assert advice.new[advice.status == "optimal"].tolist() == [*map(str, found[:20].changes().new)]
""",
    "5_reviews_in_the_explorer": """
assert set(found.status) <= {"optimal", "infeasible"} and scores[0] == scores[1]
assert "great" in features.nlargest(3, "count").index and negated.mean() > 0.5
assert (found.predicted[~found.success] == "positive").all()
assert len(errors(repaired)) < len(errors(model)) / 2
assert open("reviews.html", encoding="utf-8").read() == explorer.to_html()
""",
    "6_writing_a_projector": """
assert smooth.success.all() and (smooth.distance > free.distance).all()
assert torch.fft.rfft(smooth.delta)[:, 5:].abs().max() < 1e-3 and "moves a point" in complaint
assert (abs(time[smooth.delta.argmin(1)] - 0.66) < 0.1).all()
assert torch.equal(again.counterfactual, smooth.counterfactual)
""",
    "7_transformers": """
assert review.changed == [["wonderful"]] and review.predicted_after[0] == "NEGATIVE"
assert pair.success[0] and pair.counterfactual[0][0] == query and "capital" in pair.changed[0]
assert prompt.changed == [["Anna lives in Oslo."]] and "Oslo" not in prompt.predicted_after[0]
assert "oslo" not in pair.changed[0] and "Oslo" not in misled.predicted[0]
assert misled.changed == [["Ben lives in Lima."]] and "Oslo" in misled.predicted_after[0]
""",
}


def read(name):
    return nbformat.read(TUTORIALS / f"{name}.ipynb", as_version=4)


@pytest.fixture(scope="module")
def kernel():
    """One for all notebooks, since importing PyTorch takes longer than most of them do."""
    photos = str(shared.DATA.resolve()) if shared.DATA.is_dir() else ""  # For one optional cell.
    environment = {**os.environ, "CAPTUM_CONSTRAINED_QUICK": "1", "CAPTUM_CONSTRAINED_DATA": photos}
    manager = AsyncKernelManager()
    run_sync(manager.start_kernel)(env=environment)
    yield manager
    run_sync(manager.shutdown_kernel)(now=True)


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def shows_something(notebook):
    return any({"image/png", "text/html"} & set(x.get("data", {})) for x in outputs_of(notebook))


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_runs(name, kernel, request, tmp_path):
    notebook = read(name)
    for need in notebook.metadata.get("needs", []):
        request.getfixturevalue(need)
    notebook.cells.insert(0, new_code_cell(f"%reset -f\n%cd -q {tmp_path}"))
    notebook.cells.append(new_code_cell(CLAIMS[name]))
    client = NotebookClient(notebook, km=kernel)
    try:
        client.execute()
    finally:
        client.kc.stop_channels()
    assert shows_something(notebook)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_is_saved_with_outputs_and_no_errors_or_local_paths(name):
    notebook = read(name)
    assert shows_something(notebook)
    assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")
    for output in outputs_of(notebook):
        assert output.output_type != "error" and output.get("name") != "stderr"
        text = json.dumps([output.get("text"), output.get("data", {}).get("text/plain")])
        assert not re.search(r"site-packages|/(home|tmp|Users)/", text)
