"""Every tutorial runs in its reduced form, and what its prose claims holds.

A notebook is reduced when CAPTUM_CONSTRAINED_QUICK is set. Its metadata lists under "needs" the
fixtures that it cannot run without, such as "data" and "resnet18".
"""

import json
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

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
assert np.mean(free.inputs[touched] == 0) > 0.5 and (deletions.delta <= 0).all()
assert top_share > 2 * top_ink
""",
    "4_loan_recourse": """
assert set(free.status) == {"optimal"} and set(ruled.status) == {"optimal", "infeasible"}
assert (ruled.distance >= free.distance - 1e-6)[ruled.success].all()
assert (denied.Records[ruled.status == "infeasible"] == "yes_rec").mean() > 0.5
assert model.predict_proba(after)[:, 1].min() >= 0.6 and after.Records.equals(before.Records)
assert len(options) > 1 and options.success.all()
""",
    "5_reviews_in_the_explorer": """
assert set(found.status) <= {"optimal", "infeasible"} and scores[0] == scores[1]
assert "great" in features.nlargest(10, "count").index and len(misled) > 0
assert Path("reviews.html").read_text(encoding="utf-8") == explorer.to_html()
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


@pytest.fixture
def run(request, tmp_path, monkeypatch):
    def execute(name, with_data):
        notebook = read(name)
        for need in notebook.metadata.get("needs", []):
            request.getfixturevalue(need)
        monkeypatch.setenv("CAPTUM_CONSTRAINED_QUICK", "1")
        monkeypatch.delenv("CAPTUM_CONSTRAINED_DATA", raising=False)
        if with_data:
            monkeypatch.setenv("CAPTUM_CONSTRAINED_DATA", str(shared.DATA.resolve()))
        notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS.get(name, "")))
        NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
        return [output for cell in notebook.cells for output in cell.get("outputs", [])]

    return execute


def shows_something(outputs):
    return any({"image/png", "text/html"} & set(output.get("data", {})) for output in outputs)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_runs(name, run):
    assert shows_something(run(name, with_data=shared.DATA.is_dir()))


def test_loan_recourse_runs_on_simulated_loans_too(run):
    assert shows_something(run("4_loan_recourse", with_data=False))


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_saved_outputs_hold_no_outside_data_errors_or_local_paths(name):
    notebook = read(name)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not (outputs and "data" in notebook.metadata.get("needs", []))
    for output in outputs:
        assert output.output_type != "error" and output.get("name") != "stderr"
        text = json.dumps([output.get("text"), output.get("data", {}).get("text/plain")])
        assert not re.search(r"site-packages|/(home|tmp|Users)/", text)
