"""The `Explorer` class."""

from __future__ import annotations

import html
import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import whole_number
from ..result.explanation import Explanation
from ..result.parts import has_named_parts
from .bundle import build_page, ragged
from .columns import other_columns
from .outcomes import Outcomes, one_for_each_row
from .question import question_content
from .saving import save_whole
from .signals import signal_content

# Browsers cannot scroll a list that is much longer.
MOST_ROWS = 150_000


class Explorer:
    """Tamagnini et al.'s Rivelo interface, as one page that needs no server.

    It shows itself in a notebook, and `save` writes it to a file. The page holds every input, so
    share it only with those who may see the data.

    Args:
        explanation: The result of any explainer's `explain`, with up to 150,000 rows.
        labels: Each row's true class, in the explanation's order. None or NaN is unknown. By
            default, those that came with the rows from a DataLoader or a Dataset.
        raw: A string for each row. For removals from sparse or dense rows these are the documents,
            in which feature names are marked as whole words. For other inputs they are captions.
        columns: A DataFrame or dict of columns that the model does not take, such as an id or a
            region, to find and filter rows by.
        shape: (H, W) or (C, H, W), to show flat rows as images.
        title: The page's heading.
        height: The height in a notebook, in pixels.

    Example:
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> from captum_constrained import ForestAttribution
        >>> tree = DecisionTreeClassifier().fit([[1], [5]], ["no", "yes"])
        >>> Explorer(ForestAttribution(tree).explain([[2.0], [4.0]]), labels=["no", "no"])
        <Explorer of 2 rows. Show it in a notebook, or call save("report.html").>
    """

    def __init__(
        self,
        explanation: Explanation,
        labels: Any = None,
        raw: Any = None,
        *,
        columns: Any = None,
        shape: tuple[int, ...] | None = None,
        title: str = "Explorer",
        height: int = 720,
    ) -> None:
        if not isinstance(explanation, Explanation):
            raise TypeError(
                f"explanation must be an Explanation, got {type(explanation).__name__}. Pass the "
                "result of explain(), not of attribute()."
            )
        if len(explanation) > MOST_ROWS:
            raise ValueError(
                f"explanation has {len(explanation):,} rows, and a page holds {MOST_ROWS:,}. "
                f"Explore it in parts, such as explanation[:{MOST_ROWS}]."
            )
        self._rows, self._title = len(explanation), str(title)
        self._height = whole_number("height", height, minimum=300)
        outcomes = Outcomes.of(explanation, labels)
        texts = None if raw is None else _texts(raw, explanation)
        content = _content(explanation, outcomes, texts, shape)
        if content["texts"] is not None:
            # As bytes, so that the page decodes only those that it shows.
            encoded = [text.encode(errors="replace") for text in content["texts"]]
            content["texts"] = ragged([np.frombuffer(text, np.uint8) for text in encoded])
        shown = {column["name"] for column in content.setdefault("columns", [])}
        content["otherColumns"] = other_columns(columns, explanation, shown)
        content |= outcomes.for_page(explanation) | question_content(explanation, outcomes)
        self._page = build_page(self._title, content)

    def to_html(self) -> str:
        """The whole page."""
        return self._page

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page and return its path. If writing fails, an existing file is untouched."""
        path = Path(path)
        if not path.parent.is_dir():
            raise FileNotFoundError(f"Cannot save {path}: there is no folder {path.parent}.")
        if path.is_dir():
            raise IsADirectoryError(f"{path} is a folder. Name a file, such as report.html.")
        save_whole(path, lambda draft: draft.write_text(self._page, encoding="utf-8"))
        return path

    def __repr__(self) -> str:
        rows = f"{self._rows:,} row{'s' * (self._rows != 1)}"
        return f'<Explorer of {rows}. Show it in a notebook, or call save("report.html").>'

    def _repr_html_(self) -> str:
        style = f"width:100%;height:{self._height}px;border:1px solid #d9dde3;border-radius:8px"
        return (
            f'<iframe title="{html.escape(self._title)}" sandbox="allow-scripts allow-downloads" '
            f'style="box-sizing:border-box;{style}" srcdoc="{html.escape(self._page)}"></iframe>'
        )


def _texts(raw: Any, explanation: Explanation) -> list[str]:
    if explanation.tokens is not None or explanation.words is not None:
        raise ValueError("raw is not needed: this explanation holds its own texts. Leave it out.")
    values = one_for_each_row("raw", raw, explanation)
    values[pd.isna(values)] = ""
    for value in values:
        if not isinstance(value, str):
            raise TypeError(f"raw must hold a string for each row, got {value!r}.")
    return values.tolist()


def _content(
    explanation: Explanation,
    outcomes: Outcomes,
    texts: list[str] | None,
    shape: tuple[int, ...] | None,
) -> dict[str, Any]:
    """The features, each row's explanation in terms of them, and the raw data."""
    if shape is not None or explanation.form in ("image", "volume"):
        from .images import image_content

        return {**image_content(explanation, outcomes, shape), "texts": texts}
    if explanation.present is not None or has_named_parts(explanation):
        from .documents import document_content
        from .parts import as_removal

        if explanation.present is None:
            explanation = as_removal(explanation)
        return document_content(explanation, outcomes, texts)
    if explanation.form == "signal":
        return {**signal_content(explanation, outcomes), "texts": texts}
    from .tables import table_content

    return {**table_content(explanation, outcomes), "texts": texts}
