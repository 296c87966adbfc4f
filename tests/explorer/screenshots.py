"""Take the manual's pictures of the explorer.

python -m tests.explorer.screenshots
"""

import argparse
import tempfile
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import nn

from captum_constrained import ConstrainedAttribution, Explorer
from captum_constrained.cli import main as command
from captum_constrained.projectors import Bounds, DecreaseOnly, Pixels
from tests.explorer import samples
from tests.explorer.browser import Analyst, chromium

IMAGES = Path(__file__).parents[2] / "docs/images"


def write_text(page):
    Explorer(*samples.reviews(1800), title="Restaurant reviews (synthetic)").save(page)


def write_table(page):
    command(["explore", "--output", str(page)])


def write_images(page):
    """scikit-learn's digits, enlarged, with a stamp on the sevens and on a few others."""
    torch.manual_seed(0)
    digits = load_digits()
    small, labels = torch.tensor(digits.images / 16).float()[:, None], torch.tensor(digits.target)
    images = nn.functional.interpolate(small, size=28, mode="bicubic").clamp(0, 1) ** 1.6
    is_stray = (torch.arange(len(labels)) >= 500) & (torch.rand(len(labels)) < 0.04)
    images[(labels == 7) | is_stray, :, 22:27, 1:6] = (torch.eye(5) + torch.eye(5).flip(0)).clamp(
        0, 1
    )
    layers = [nn.Conv2d(1, 8, 5), nn.GELU(), nn.MaxPool2d(4), nn.Flatten(), nn.Linear(8 * 36, 10)]
    network = nn.Sequential(*layers)
    optimiser = torch.optim.AdamW(network.parameters(), 2e-2)
    for _ in range(50):
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(images[:500]), labels[:500]).backward()
        optimiser.step()
    method = ConstrainedAttribution(network, class_names=list("0123456789"))
    erasing = [Bounds(0, 1), DecreaseOnly(), Pixels(0.08)]
    found = method.explain(images[500:1100], constraints=erasing)
    Explorer(found, labels[500:1100], title="Handwritten digits").save(page)


def pose_text(analyst):
    analyst.pick_feature("great")


def pose_table(analyst):
    analyst.filter_by("radius", ">", "13")
    analyst.pick_feature("concave points ↓")
    analyst.page.locator(".group .head").nth(1).click()


PICTURES = {
    "text": (write_text, pose_text),
    "table": (write_table, pose_table),
    "images": (write_images, lambda analyst: analyst.pick_feature("motif 1")),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PICTURES)
    parser.add_argument("--pages", type=Path, help="a folder in which to keep and reuse the pages")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        for name in [options.only] if options.only else PICTURES:
            write, pose = PICTURES[name]
            path = Path(options.pages or scratch, f"{name}.html").resolve()
            if not path.exists():
                write(path)
            page = browser.new_page(
                viewport={"width": 1400, "height": 780}, device_scale_factor=1.5
            )
            page.goto(path.as_uri())
            pose(Analyst(page))
            page.evaluate("document.activeElement.blur()")
            page.mouse.move(0, 0)
            page.screenshot(path=IMAGES / f"explorer_{name}.png")


if __name__ == "__main__":
    main()
