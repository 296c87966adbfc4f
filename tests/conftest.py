"""Fixtures for what a fresh clone may lack. In CI, a lack is a failure and not a skip."""

import os

import pytest

from . import shared


def pytest_configure(config):
    # Workers already fill the cores. They inherit this, and read it when they import torch.
    if config.getoption("numprocesses"):
        os.environ.setdefault("OMP_NUM_THREADS", "1")


def unavailable(reason):
    (pytest.fail if os.environ.get("REQUIRE_REAL_DATA") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    if not shared.DATA.is_dir():
        unavailable(f"needs real data in {shared.DATA}; set CAPTUM_CONSTRAINED_DATA")
    return shared.DATA


@pytest.fixture(scope="session")
def language_models():
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", "model.safetensors")
    except Exception as error:
        unavailable(f"needs language models from the model hub ({type(error).__name__})")


@pytest.fixture(scope="session")
def resnet18():
    try:
        return shared.pretrained("resnet18.a1_in1k")[0]
    except Exception as error:
        unavailable(f"needs ResNet-18 from the model hub ({type(error).__name__})")
