"""The arguments of `captum-constrained explore`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

USUAL_MAX_SIZE = 5


def add_explore_command(commands: Any) -> None:
    explore = commands.add_parser(
        "explore",
        help="explain every row of a CSV file, and write a page to explore",
        description="Explain every row of a CSV file, and write a page that opens offline. Columns "
        "change only within the values that the file has. With no arguments, explore a forest "
        "trained on scikit-learn's breast cancer data.",
    )
    explore.add_argument("data", nargs="?", type=Path, help="a CSV file with a header row")
    explore.add_argument(
        "--model",
        type=Path,
        metavar="FILE",
        help="a fitted scikit-learn classifier or Pipeline saved by joblib. Loading a model file "
        "runs code, so use only one that you trust",
    )
    explore.add_argument("--label", metavar="COLUMN", help="the column of true classes, if any")
    explore.add_argument("--text", metavar="COLUMN", help="the column that a text model reads")
    explore.add_argument(
        "--max-size",
        type=int,
        metavar="K",
        help=f"remove at most K words (default: {USUAL_MAX_SIZE}), or change at most K columns",
    )
    explore.add_argument(
        "--threshold",
        type=float,
        metavar="P",
        help="with --text, the lowest score at which the second class is predicted",
    )
    explore.add_argument(
        "--encoding", metavar="NAME", help="the file's, such as cp1252 or utf-16 (default: utf-8)"
    )
    explore.add_argument(
        "--decimal", choices=".,", metavar="MARK", help="the file's decimal mark (default: a point)"
    )
    explore.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("explorer.html"),
        metavar="FILE",
        help="where to save the page (default: %(default)s)",
    )
