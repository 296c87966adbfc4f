"""`captum-constrained image`."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
import timm
import torch
from matplotlib import pyplot
from PIL import Image
from skimage.data import chelsea

from captum_constrained.cli import main
from captum_constrained.cli.photo import read_photo
from captum_constrained.cli.pretrained import class_names, on_pixels

CAT = Image.fromarray(chelsea()).resize((60, 40))
TINY = "test_resnet.r160_in1k"


@pytest.fixture(scope="module")
def offline(tmp_path_factory):
    """Arguments for a tiny network with local weights."""
    path = tmp_path_factory.mktemp("weights") / "weights.pth"
    torch.save(timm.create_model(TINY).state_dict(), path)
    return ["image", "--model", TINY, "--weights", str(path), "--max-steps", "2"]


def test_photos_are_read_as_a_viewer_shows_them(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    CAT.transpose(Image.ROTATE_90).save(tmp_path / "turned.JPG", exif=exif, quality=98)
    CAT.convert("CMYK").save(tmp_path / "print.jpg", quality=98)
    grey = CAT.convert("L")
    grey.save(tmp_path / "grey.png")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(tmp_path / "deep.png")
    Image.new("RGBA", CAT.size, (0, 0, 0, 0)).save(tmp_path / "clear.png")
    for name, expected in [
        ("turned.JPG", CAT),
        ("print.jpg", CAT),
        ("grey.png", grey),
        ("deep.png", grey),
        ("clear.png", Image.new("L", CAT.size, 255)),
    ]:
        error = np.asarray(read_photo(tmp_path / name), float) - np.asarray(expected.convert("RGB"))
        assert np.abs(error).mean() < 3, name


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ((1, 1), []),
        ((64, 64), ["--target", "meerkat", "--versus", "mongoose"]),
        ((1, 1), ["--unconstrained"]),
        ((900, 30), ["--pixels", "0.01", "--target", "Meerkat", "--at-least", "0.5"]),
        ((64, 64), ["--deletions-only", "--target", "3"]),
        ((64, 64), ["--remove", "blur", "--unconstrained"]),
        ((64, 64), ["--remove", "black", "--pixels", "50"]),
    ],
)
def test_any_size_and_setting(offline, tmp_path, capsys, size, options):
    CAT.resize(size).save(tmp_path / "photo.png")
    figure = tmp_path / "figure.png"
    assert main([*offline, str(tmp_path / "photo.png"), "-o", str(figure), *options]) == 0
    assert f"Saved {figure}" in capsys.readouterr().out
    assert Image.open(figure).width > 900 and not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["missing.jpg"], "Cannot read missing.jpg: No such file"),
        ([__file__], "is not an image"),
        (["--model", "resnet81"], "timm has no model 'resnet81'"),
        (["--weights", __file__], "does not hold weights"),
        (["--target", "meercat"], "Did you mean 'meerkat'"),
        (["--remove", "mean", "--pixels", "9"], "--remove mean needs superpixels"),
        (["--at-most", "15"], "between 0 and 1"),
        (["-o", "nowhere/figure.png"], "no folder nowhere"),
        (["photo.png", "-o", "photo.png"], "would overwrite the photo"),
    ],
)
def test_mistakes_get_a_message(offline, tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    CAT.save("photo.png")
    assert main([*offline, *options]) == 1
    assert message in capsys.readouterr().err
    assert os.listdir() == ["photo.png"]


@pytest.mark.parametrize("mode", ["center", "squash", "border"])
def test_the_network_sees_what_timm_would_show_it(mode):
    model = timm.create_model(TINY, pretrained_cfg_overlay={"crop_mode": mode}).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    network, pixels = on_pixels(model, CAT)
    assert pixels.min() >= 0 and pixels.max() <= 1
    assert torch.equal(network(pixels), model(transform(CAT)[None]))


@pytest.mark.parametrize(
    ("config", "first"),
    [
        ({}, ["tench", "goldfish"]),
        ({"label_names": [f"moth {n}" for n in range(1000)]}, ["moth 0", "moth 1"]),
        ({"label_names": {"1": "m1"}, "label_descriptions": {"m1": "moth"}}, ["class 0", "moth"]),
    ],
)
def test_a_models_own_names_come_before_imagenets(config, first):
    assert class_names(timm.create_model(TINY, pretrained_cfg_overlay=config))[:2] == first


def test_a_full_disk_leaves_the_old_figure(offline, tmp_path, monkeypatch, capsys):
    def write_half(figure, path, **options):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    output = tmp_path / "figure.png"
    output.write_text("old")
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", write_half)
    assert main([*offline, "-o", str(output)]) == 1
    assert f"No space left on device: {str(output)!r}" in capsys.readouterr().err
    assert output.read_text() == "old" and os.listdir(tmp_path) == [output.name]


def test_a_failed_download_says_how_to_use_a_file(tmp_path):
    environment = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    command = [sys.executable, "-m", "captum_constrained", "image"]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode == 1
    assert "Could not download" in run.stderr and "--weights FILE" in run.stderr
    assert "Traceback" not in run.stderr


def test_the_default_command_explains_the_cat(resnet18, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["image"]) == 0
    printed = capsys.readouterr().out
    assert "cat" in printed and printed.count("(found)") == 2
    assert re.search(r"\nkeep \d+ of \d+ regions.*\nhide \d+ regions?; .*, now ", printed)
    assert (tmp_path / "explanation.png").exists()


def test_regions_are_hidden_from_a_photo(data, resnet18, tmp_path, capsys):
    photo, figure = data / "images/309_bee_1.jpg", tmp_path / "figure.png"
    assert main(["image", str(photo), "--remove", "mean", "-o", str(figure)]) == 0
    printed = capsys.readouterr().out
    assert "(found)" in printed and re.search(r"\nhide [1-9] regions?;", printed)
