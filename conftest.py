"""Names that the examples in docstrings take for granted, and tidying after every test."""

import sys

import pytest
import torch

from captum_constrained import projectors


@pytest.fixture(autouse=True)
def _example_names(doctest_namespace):
    torch.manual_seed(0)
    doctest_namespace.update({name: getattr(projectors, name) for name in projectors.__all__})
    doctest_namespace["torch"] = torch


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
