"""The main flow in Firefox, and in a running Jupyter notebook."""

import importlib.util
import json
import os
import pickle
import subprocess
import sys

import nbformat
import pandas as pd
import pytest

from captum_constrained import Explorer
from tests.conftest import unavailable

from . import samples
from .browser import Analyst
from .counts import holding, instances
from .firefox import ENTER, firefox, firefox_path
from .test_dead_ends import PAGES, WALK
from .test_layout import OVERHANGING

CELL = """import pickle
from captum_constrained import Explorer
with open("loans.pickle", "rb") as file:
    found, labels, others = pickle.load(file)
Explorer(found, labels, columns=others)"""
IS_CONNECTED = """() =>
  window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === "idle"
"""


def test_in_firefox(tmp_path):
    if firefox_path() is None:
        unavailable("needs firefox or firefox-esr on the PATH")
    found, labels = samples.reviews()
    misled = holding(instances(found, labels), "great").query("wrong and predicted == 'positive'")
    with firefox(tmp_path) as tab:
        tab.open(Explorer(found, labels).save(tmp_path / "reviews.html"))
        tab.type(f"/great{ENTER}")
        tab.click("#outcomes button:nth-child(4)")
        tab.click(".descriptor:nth-child(2)")
        row = int(tab.text("#raw-name")[1:])
        assert row in misled.index and tab.text(".document") == found.inputs[row]
        assert tab.text(".descriptor .classes") == "positive→negative"
        tab.click("#export")
        assert sorted(pd.read_csv(tab.downloaded()).row) == sorted(misled.index)

        explorer, words = PAGES["loans"]()
        tab.open(explorer.save(tmp_path / "loans.html"))
        assert tab.evaluate(OVERHANGING) == []
        assert tab.evaluate(WALK, {"seed": 1234, "steps": 80, "words": words})["fault"] is None
        assert tab.errors() == []


@pytest.fixture
def notebook(tmp_path):
    """The address of a notebook, on a server of its own, whose cell shows the loans."""
    if importlib.util.find_spec("notebook") is None:
        unavailable("needs Jupyter: pip install notebook")
    (tmp_path / "loans.pickle").write_bytes(pickle.dumps(samples.loans()[:3]))
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    book.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(book, tmp_path / "loans.ipynb")
    folders = {f"JUPYTER_{kind}_DIR": str(tmp_path) for kind in ("CONFIG", "DATA", "RUNTIME")}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--expose-app-in-browser",
    ]
    with subprocess.Popen(
        [sys.executable, "-m", "notebook", *options],
        cwd=tmp_path,
        env=os.environ | folders,
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            assert any("To access the server" in line for line in server.stderr)
            details = json.loads(next(tmp_path.glob("jpserver-*.json")).read_text())
            yield f"{details['url']}notebooks/loans.ipynb?token={details['token']}"
        finally:
            server.terminate()


def test_in_a_jupyter_notebook(browser, notebook):
    found = samples.loans()[0]
    with browser.new_context(viewport={"width": 1280, "height": 1000}) as context:
        tab = context.new_page()
        tab.set_default_timeout(120_000)
        tab.goto(notebook)
        tab.wait_for_function(IS_CONNECTED)
        tab.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
        output = tab.locator(".jp-OutputArea-output").last
        assert "Traceback" not in output.text_content(), output.text_content()
        analyst = Analyst(tab.locator(".jp-OutputArea iframe").content_frame)
        address = tab.url
        analyst.filter_by("age", "<", "26")
        young = found[found.inputs.age.to_numpy() < 26]
        assert sorted(analyst.export(tab).row) == sorted(young.index)
        analyst.press("Unexplained")
        assert "may not change" in analyst.facts()["Limits"]
        analyst.page.locator("#descriptors .list").press("ArrowDown")
        for _ in range(2):
            analyst.press("Back")
        assert len(analyst.selected_rows()) == len(young) and tab.url == address
