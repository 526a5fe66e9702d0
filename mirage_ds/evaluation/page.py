"""`report.html`: one file that needs no network, and prints."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from mirage_ds import __version__
from mirage_ds.detector.folder import is_model
from mirage_ds.evaluation.metrics import bounds
from mirage_ds.evaluation.results import Result
from mirage_ds.evaluation.tally import Answer
from mirage_ds.types import GOOD

PAGE_MARK = 'name="generator" content="mirage-ds'
_BARS, _HIGHEST = 48, 200


@dataclass(frozen=True)
class Product:
    results: list[Result]
    pictures: dict[str, dict[str, str]]
    """By photo and model."""

    @property
    def disputed(self) -> list[tuple[Answer, ...]]:
        """Each model's answer, for the photos on which their verdicts differ. Defects come first."""
        rows = zip(*(result.photos for result in self.results), strict=True)
        differing = (row for row in rows if len({answer.flagged for answer in row}) > 1)
        return sorted(differing, key=lambda row: row[0].defect == GOOD)


def render_page(products: Sequence[Product]) -> str:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mirage_ds.evaluation"),
        autoescape=True,
        trim_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(percent="{:.1%}".format, figure=lambda it: "-" if it is None else f"{it:.3f}")
    said = {
        "products": products,
        "chart": _chart,
        "version": __version__,
        "today": date.today(),
        "GOOD": GOOD,
    }
    return environment.get_template("report.html").render(said)


def _chart(result: Result) -> dict[str, Any]:
    """Scores lie along asinh(score), from 0 to 1, so that a few high ones do not squeeze the rest."""
    sides = [
        sorted(each.score for each in result.photos if (each.defect == GOOD) is good)
        for good in (True, False)
    ]
    along = [np.arcsinh(np.minimum(scores, _HIGHEST)) for scores in sides]
    every = np.concatenate([*along, [np.arcsinh(result.threshold)]])
    low, high = float(every.min()) - 0.2, float(every.max()) + 0.2

    def place(score: float) -> float:
        return (float(np.arcsinh(score)) - low) / (high - low)

    counts = [np.histogram(each, _BARS, (low, high))[0] for each in along]
    model, category = shlex.quote(result.model), shlex.quote(result.category)
    return {
        "bars": [(each / each.max(initial=1)).round(3).tolist() for each in counts],
        "ticks": [
            (it, place(it)) for it in (-10, -5, -2, -1, 0, 1, 2, 5, 10, 20, 50, 100) if 0 < place(it) < 1
        ],
        "threshold": place(result.threshold),
        "command": f"mirage-ds threshold {model} --category {category} --value"
        if is_model(Path(result.model).expanduser())
        else f"mirage-ds predict {model} PHOTOS --out FOUND --category {category} --threshold",
        "data": {
            "span": [low, high],
            "threshold": result.threshold,
            "scores": sides,
            "bounds": [bounds(np.arange(len(each) + 1), len(each)).tolist() for each in sides],
        },
    }
