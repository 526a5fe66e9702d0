"""From the rows of a category to a model with the scores that its threshold is set from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mirage_ds.console import progress_bars
from mirage_ds.dataset.stored import Stored
from mirage_ds.detector.choosing import Choice
from mirage_ds.detector.detector import Detector, Prediction
from mirage_ds.detector.model import GOOD, PARTS, SAMPLES, SEEN, TYPES, Files, Model
from mirage_ds.detector.product import inherited
from mirage_ds.detector.report import HeldOut, Report
from mirage_ds.detector.rows import Entry, read_pictures
from mirage_ds.detector.session import versions
from mirage_ds.detector.threshold import at_value
from mirage_ds.files import digest, safe_name
from mirage_ds.iterating import in_parallel
from mirage_ds.runtime import without_collecting
from mirage_ds.sheets import Tile, tile

if TYPE_CHECKING:
    from mirage_ds.detector.zone import Zone

RECIPE = 5
"""Raise it when the same rows and options give another model, so that finished categories train again."""


@dataclass(frozen=True)
class Job:
    stored: Stored
    category: str
    rows: list[Entry]
    options: dict[str, Any]
    """All that the fit depends on."""
    zone: "Zone | None" = None
    may_replace: bool = False
    earlier: Report | None = None
    """The folder's model of the same product."""

    @property
    def key(self) -> str:
        category = self.stored.manifest.categories[self.category]
        making = category.making
        return digest(RECIPE, category.content, making.bits, making.licence, making.credit, self.options)[:16]


@without_collecting()
def fit(job: Job, choice: Choice, device: str | None) -> tuple[Model, list[Tile]]:
    """The model, whose threshold is still to be set, and a picture of each suspect photo."""
    from mirage_ds.detector.fitting import Fitting
    from mirage_ds.detector.zone import inside

    category = job.stored.manifest.categories[job.category]
    zone = None if job.zone is None else inside(job.zone, choice)
    with progress_bars() as bars:
        fitted = Fitting(job.category, choice, zone, job.options["seed"], device, bars).run()
    samples = [row for row in fitted.scores if not row.good]
    types = sorted({row.defect_type for row in samples})

    def scores(rows: Sequence[Entry]) -> np.ndarray:
        width = 1 + len(fitted.checks)
        return np.array([fitted.scores.get(row, [np.nan] * width) for row in rows], np.float32).reshape(
            -1, width
        )

    tensors = {
        GOOD: scores(choice.bank),
        PARTS: np.array([choice.parts[row] for row in choice.bank]),
        SEEN: choice.signatures,
        SAMPLES: scores(samples),
        TYPES: np.array([types.index(row.defect_type) for row in samples], np.int64),
    }
    report = Report(
        file=f"{safe_name(job.category)}.onnx",
        key=job.key,
        options=job.options,
        good_photos=category.normals,
        bank_photos=len(choice.bank) + len(choice.picked) - len(fitted.suspects),
        picked=len(choice.picked),
        zone=None if zone is None else float(zone.mean()),
        near_duplicates=0,
        samples=fitted.samples,
        scale=math.sqrt(math.prod(choice.framing.size) / math.prod(choice.shape)),
        tiles=len(choice.framing.windows),
        calibration=at_value([0], 0),
        suspects=tuple(row.source_file for row in fitted.suspects),
        synthetic=dict.fromkeys(types, HeldOut(samples=0, caught=0)),
        licence=category.making.licence,
        credit=category.making.credit,
        framing=choice.framing,
        checks=fitted.checks,
        product=inherited((row.source_id for row in job.rows if row.good), job.earlier),
        versions=versions(),
    )
    tiles = [tile(photo, row.source_file, 320, None, [odd]) for row, (photo, odd) in fitted.suspects.items()]
    return Model(job.category, category.making.bits, report, fitted.graph, fitted.tensors | tensors), tiles


def with_spare_photos(model: Model, choice: Choice) -> Model:
    """Add the scores that it lacks. It never met those photos, so the shipped file itself gives them."""
    if not (rows := choice.spare[len(model.tensors[GOOD]) - len(choice.bank) :]):
        return model
    found = predictions(model.files(), rows, "further good photos")
    scores = np.array([[found[row].score, *found[row].checks.values()] for row in rows], np.float32)
    parts = np.array([choice.parts[row] for row in rows])
    # A twin in the bank makes a photo look easy, so only the score from there counts for that part.
    scores[np.isin(parts, model.tensors[PARTS][: len(choice.bank)])] = -np.inf
    scores[unlike := [found[row].unlike for row in rows]] = np.nan
    suspects = (*model.report.suspects, *(row.source_file for row in np.array(rows)[unlike]))
    joined = {
        name: np.concatenate([model.tensors[name], it]) for name, it in ((GOOD, scores), (PARTS, parts))
    } | {SEEN: choice.signatures}
    return replace(model, tensors=model.tensors | joined, report=model.report.but(suspects=suspects))


def predictions(files: Files, rows: Sequence[Entry], what: str) -> dict[Entry, Prediction]:
    """By the shipped file, without their heatmaps."""
    detector = Detector(files.contents[files.report.file], files.report.file)

    def predict(item: tuple[Entry, list[bytes]]) -> tuple[Entry, Prediction]:
        return item[0], replace(detector.predict(item[1][0]), heatmap=np.empty(0, np.float32))

    with progress_bars() as bars:
        results = in_parallel(predict, read_pictures(rows, "image"))
        return dict(bars.track(results, len(rows), description=f"{detector.category}: {what}"))
