"""Cached kernels follow their sources, and a cache that cannot be written does no harm."""

import importlib
import sys

import pytest

from captum_constrained import compiled

HEADER = "from captum_constrained.compiled import kernel\n"
SOURCES = {
    "cached_constants": "STEP = 1\n",
    "cached_inner": HEADER + "from cached_constants import STEP\n"
    "@kernel\ndef step(x):\n    return x + STEP\n",
    "cached_outer": HEADER + "from cached_inner import step\n"
    "@kernel\ndef twice(x):\n    return 2 * step(x)\n",
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Imports the outer kernel as a new process would."""
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        compiled._fingerprint.cache_clear()
        for name in SOURCES:
            sys.modules.pop(name, None)

    yield lambda: forget() or importlib.import_module("cached_outer").twice
    forget()


@pytest.mark.parametrize(
    ("name", "old", "new", "expected"),
    [("cached_inner", "x + STEP", "x - STEP", 18), ("cached_constants", "1", "5", 30)],
)
def test_a_change_in_another_file_is_compiled(load, tmp_path, name, old, new, expected):
    assert load()(10) == 22
    unchanged = load()
    assert unchanged(10) == 22
    assert unchanged.stats.cache_hits
    (tmp_path / f"{name}.py").write_text(SOURCES[name].replace(old, new))
    assert load()(10) == expected


def test_a_kernel_runs_on_a_full_disk(load):
    resource = pytest.importorskip("resource")
    twice, limits = load(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        result = twice(10)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result == 22


def test_only_the_outermost_kernel_is_made_into_machine_code(load):
    twice = load()
    assert twice(10) == 22
    step = sys.modules["cached_inner"].step
    assert not step.signatures
    assert step(10) == 11  # Python can still call it.
