"""The arguments of `captum-constrained explore` and `captum-constrained explain`."""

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
    _add_shared_options(explore, Path("explorer.html"), "the page")


def add_explain_command(commands: Any) -> None:
    explain = commands.add_parser(
        "explain",
        help="write the smallest allowed change for every row of a CSV file",
        description="Write the smallest allowed change for every row of a CSV file, or why it has "
        "none.",
    )
    explain.add_argument("data", type=Path, help="a CSV file with a header row")
    _add_shared_options(explain, Path("advice.csv"), "the answers, as .csv or .json")


def _add_shared_options(command: Any, output: Path, saved: str) -> None:
    command.add_argument(
        "--model",
        type=Path,
        metavar="FILE",
        help="a fitted scikit-learn classifier or Pipeline saved by joblib. Loading a model file "
        "runs code, so use only one that you trust",
    )
    command.add_argument(
        "--rules", type=Path, metavar="FILE", help="a TOML file of rules and costs"
    )
    command.add_argument(
        "--target", metavar="CLASS", help="the class wanted (default: any but the predicted one)"
    )
    command.add_argument("--at-least", type=float, metavar="P", help="the confidence to rise to")
    command.add_argument("--at-most", type=float, metavar="P", help="the confidence to fall to")
    command.add_argument("--id", metavar="COLUMN", help="the column that names the rows")
    command.add_argument(
        "--train",
        type=Path,
        metavar="FILE",
        help="a CSV file to learn the columns' ranges and scales from (default: the data itself)",
    )
    command.add_argument("--label", metavar="COLUMN", help="the column of true classes, if any")
    command.add_argument("--text", metavar="COLUMN", help="the column that a text model reads")
    command.add_argument(
        "--max-size",
        type=int,
        metavar="K",
        help=f"remove at most K words (default: {USUAL_MAX_SIZE}), or change at most K columns",
    )
    command.add_argument(
        "--threshold",
        type=float,
        metavar="P",
        help="with --text, the lowest score at which the second class is predicted",
    )
    command.add_argument(
        "--encoding", metavar="NAME", help="the file's, such as cp1252 or utf-16 (default: utf-8)"
    )
    command.add_argument(
        "--decimal", choices=".,", metavar="MARK", help="the file's decimal mark (default: a point)"
    )
    command.add_argument(
        "-o",
        "--output",
        type=Path,
        default=output,
        metavar="FILE",
        help=f"where to save {saved} (default: %(default)s)",
    )
