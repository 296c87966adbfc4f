"""The manual's examples run, and its lists leave nothing out."""

import re
from pathlib import Path

import pytest
import torch

import captum_constrained
from captum_constrained import driver
from captum_constrained.projectors import registry

ROOT = Path(__file__).parents[1]
PAGES = {
    page.name: page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
}
# A comment above a block names a package that the project does not depend on, or the hub.
EXAMPLE = re.compile(r"(?:<!-- needs ([\w ]+) -->\n)?```python\n(.*?)```", re.S)


def cases():
    """Each page without its optional blocks, and again for each package that those need."""
    for page, text in PAGES.items():
        for package in sorted({package for package, _ in EXAMPLE.findall(text)}):
            yield pytest.param(page, package, id=f"{page} {package}".strip())


@pytest.mark.parametrize(("page", "package"), list(cases()))
def test_examples(page, package, monkeypatch, capsys, tmp_path, request):
    if package == "the model hub":
        request.getfixturevalue("language_models")
    elif package:
        pytest.importorskip(package)
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    monkeypatch.chdir(tmp_path)
    names, results, explain = {}, [], driver.explain
    monkeypatch.setattr(
        driver, "explain", lambda call: results.append(explain(call)) or results[-1]
    )
    for needed, code in EXAMPLE.findall(PAGES[page]):
        if needed not in ("", package):
            continue
        results.clear()
        torch.manual_seed(0)
        exec(code, names)
        printed = capsys.readouterr().out
        assert printed or "print(" not in code
        for promised in re.findall(r"^print\(.*\)  # (\[.*\])$", code, re.M):
            assert promised in printed
        if ".explain(" in code:  # An example shows an answer, and not a search that gave up.
            assert any({"optimal", "found"} & set(found.status) for found in results), code


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"\.\. auto\w+:: (\w+)", PAGES["api.md"])
    assert set(captum_constrained.__all__) <= set(listed)


def test_every_tutorial_is_listed():
    listed = re.findall(r"\(\.\./tutorials/(.+?)\)", PAGES["tutorials.md"])
    assert listed == sorted(path.name for path in ROOT.glob("tutorials/*.ipynb"))
