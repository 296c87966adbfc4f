"""The manual's examples run and print what it shows, and its lists leave nothing out.

After changing an example, `WRITE_OUTPUTS=1 pytest tests/test_docs.py -k PAGE` renews its output.
"""

import os
import re
from difflib import SequenceMatcher
from pathlib import Path

import pytest
import torch

import captum_constrained
from captum_constrained import driver
from captum_constrained.problem.outcome import STATUSES
from captum_constrained.projectors import registry

ROOT = Path(__file__).parents[1]
PATHS = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# A comment above a block names a package that the project does not depend on, or a download.
EXAMPLE = re.compile(
    r"(?:<!-- needs (?P<needs>[\w -]+) -->\n)?```python\n(?P<code>.*?)```"
    r"(?:\n\n```text\n(?P<output>.*?)```)?",
    re.S,
)
FIXTURES = {"the model hub": "language_models", "ResNet-18": "resnet18"}
# A page with this comment goes on from the first block of another.
CONTINUES = re.compile(r"<!-- continues (\w+\.md) -->")
LEAST_LIKENESS = 0.8


def read(page):
    return PATHS[page].read_text(encoding="utf-8")


def cases():
    """Each page without its optional blocks, and again for each thing that those need."""
    for page in PATHS:
        for needs in sorted({block["needs"] or "" for block in EXAMPLE.finditer(read(page))}):
            yield pytest.param(page, needs, id=f"{page} {needs}".strip())


def is_alike(shown, printed):
    """The same lines and statuses, and nearly the same words. Digits differ between machines."""
    words = [re.findall(r"[A-Za-z_]+", text) for text in (shown, printed)]
    statuses = [[word for word in each if word in STATUSES] for each in words]
    return (
        shown.count("\n") == printed.count("\n")
        and statuses[0] == statuses[1]
        and SequenceMatcher(None, *words, autojunk=False).ratio() >= LEAST_LIKENESS
    )


def write_output(page, block, printed):
    example = f"{block['code']}```\n\n```text\n"
    text = read(page).replace(f"{example}{block['output']}```", f"{example}{printed}```")
    PATHS[page].write_text(text, encoding="utf-8")


@pytest.mark.parametrize(("page", "needs"), list(cases()))
def test_examples(page, needs, monkeypatch, capsys, tmp_path, request):
    if needs in FIXTURES:
        request.getfixturevalue(FIXTURES[needs])
    elif needs:
        pytest.importorskip(needs)
    monkeypatch.setattr(registry, "_registered", dict(registry._registered))
    monkeypatch.chdir(tmp_path)
    names, results, explain = {}, [], driver.explain
    monkeypatch.setattr(
        driver, "explain", lambda call: results.append(explain(call)) or results[-1]
    )

    def run(code):
        results.clear()
        torch.manual_seed(0)
        exec(code, names)
        return re.sub(r" +\n", "\n", capsys.readouterr().out)

    for earlier in CONTINUES.findall(read(page)):
        run(EXAMPLE.search(read(earlier))["code"])
    for block in EXAMPLE.finditer(read(page)):
        if block["needs"] not in (None, needs):
            continue
        code, shown, printed = block["code"], block["output"], run(block["code"])
        assert printed or "print(" not in code
        if shown is not None and os.environ.get("WRITE_OUTPUTS"):
            write_output(page, block, printed)
        elif shown is not None:
            assert is_alike(shown, printed), f"The page shows\n{shown}but it printed\n{printed}"
        if ".explain(" in code:  # An example shows an answer, and not a search that gave up.
            assert any({"optimal", "found"} & set(found.status) for found in results), code


def test_an_output_may_differ_in_digits_but_not_in_substance():
    shown = "row 0: Amount 2204 -> 1631; good 0.04 -> 0.51, now good (optimal)\n"
    assert is_alike(shown, shown.replace("1631", "1630.5"))
    assert not is_alike(shown, shown.replace("optimal", "found"))
    assert not is_alike(shown, shown + "row 1\n")
    assert not is_alike(shown, shown.replace("good", "class"))


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"\.\. auto\w+:: (\w+)", read("api.md"))
    assert set(captum_constrained.__all__) <= set(listed)


@pytest.mark.parametrize("contents", ["README.md", "index.md"])
def test_every_page_is_listed(contents):
    listed = re.findall(r"^\| \[.+?\]\((?:docs/)?(\w+\.md)\)", read(contents), re.M)
    assert sorted(listed) == sorted(set(PATHS) - {"README.md", "index.md"})


def test_every_tutorial_is_listed():
    listed = re.findall(r"\(\.\./tutorials/(.+?)\)", read("tutorials.md"))
    assert listed == sorted(path.name for path in ROOT.glob("tutorials/*.ipynb"))
