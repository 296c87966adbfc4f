"""The manual's examples run."""

import re
import runpy
from pathlib import Path

import pytest

from captum_constrained import Explanation
from captum_constrained.projectors import registry

ROOT = Path(__file__).parents[1]
EXAMPLES = {
    page.name: "".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}


@pytest.mark.parametrize("page", [page for page, code in EXAMPLES.items() if code])
def test_examples(page, monkeypatch, capsys):
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    names = {}
    exec(EXAMPLES[page], names)
    assert capsys.readouterr().out or isinstance(names["found"], Explanation)


def test_the_first_tutorial(resnet18, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "tutorials/first_photo.py"))
    assert capsys.readouterr().out.count("(found)") == len(list(tmp_path.glob("*.png"))) == 4
