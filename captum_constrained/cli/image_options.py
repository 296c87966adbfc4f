"""The arguments of `captum-constrained image`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

DEFAULT_MODEL = "resnet18.a1_in1k"
LEVELS = {"black": 0.0, "grey": 0.5, "white": 1.0}
OF_A_CHANGE = ["at_least", "at_most", "superpixels", "pixels", "remove"]
OF_A_CHANGE += ["unconstrained", "deletions_only"]


def add_image_command(commands: Any) -> None:
    image = commands.add_parser(
        "image",
        help="explain a photo with a pretrained network",
        description="Explain a photo with a pretrained network, and save the figure: what the "
        "decision rests on, the fewest regions that are enough, and what it becomes with the "
        "fewest hidden. Any of the options for one change draws that change instead.",
    )
    image.add_argument("photo", nargs="?", type=Path, help="an image file (default: a cat)")
    image.add_argument("--model", default=DEFAULT_MODEL, help="a timm name (default: %(default)s)")
    image.add_argument("--weights", type=Path, metavar="FILE", help="local weights for --model")
    image.add_argument("--target", help="a class number or name (default: the predicted class)")
    image.add_argument("--versus", help="a rival class: why the target rather than this one")
    image.add_argument("--max-steps", type=int, metavar="N", help="the budget of each search")
    change = image.add_argument_group(
        "one change",
        "Without --at-least or --at-most, confidence is lowered to a sixth of what it was; with "
        "--remove, the decision is changed.",
    )
    goal = change.add_mutually_exclusive_group()
    goal.add_argument("--at-least", type=float, metavar="P", help="raise confidence to P")
    goal.add_argument("--at-most", type=float, metavar="P", help="lower confidence to P")
    limit = change.add_mutually_exclusive_group()
    limit.add_argument(
        "--superpixels",
        type=int,
        metavar="K",
        help="change at most K (default: 10; with --remove, any number)",
    )
    limit.add_argument(
        "--pixels", type=float, metavar="K", help="change at most K pixels; below 1, that share"
    )
    limit.add_argument(
        "--unconstrained", action="store_true", default=None, help="let every pixel change"
    )
    kind = change.add_mutually_exclusive_group()
    kind.add_argument(
        "--deletions-only", action="store_true", default=None, help="only darken pixels"
    )
    kind.add_argument(
        "--remove",
        choices=["mean", "blur", *LEVELS],
        metavar="FILL",
        help="hide the fewest regions whole, with one of: %(choices)s",
    )
    image.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("explanation.png"),
        metavar="FILE",
        help="where to save the figure (default: %(default)s)",
    )
