"""`mirage_ds.train`: a detector for each category of a dataset, and the report on it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from mirage_ds.console import console, progress_bars
from mirage_ds.dataset.selection import Names, select
from mirage_ds.dataset.stored import Stored, open_dataset
from mirage_ds.detector.choosing import Choice, choose
from mirage_ds.detector.detector import Detector, Prediction
from mirage_ds.detector.folder import PREVIOUS, Listing, check_out, listing_of, retire, store, updating
from mirage_ds.detector.model import COUNTED, GOOD, SAMPLES, TYPES, Files, Model
from mirage_ds.detector.product import inherited, marks, marks_of
from mirage_ds.detector.report import HeldOut, Report
from mirage_ds.detector.rows import Entry, list_rows, read_pictures
from mirage_ds.detector.session import in_parallel, versions
from mirage_ds.detector.threshold import FALSE_ALARMS, calibrate, check_rate, far_above
from mirage_ds.errors import MirageError
from mirage_ds.files import digest, safe_name
from mirage_ds.runtime import using_device, without_collecting
from mirage_ds.work.state import load_states
from mirage_ds.workers.launch import join_launch

RECIPE = 3
"""Raise it when the same rows and options give another model, so that finished categories train again."""
_TRIED = 8
"""The photos that an earlier model judges, to tell whether they show its product."""


@dataclass(frozen=True)
class _Job:
    stored: Stored
    category: str
    rows: list[Entry]
    options: dict[str, Any]
    """All that the fit depends on."""
    earlier: Report | None
    """The folder's model of the same product."""

    @property
    def key(self) -> str:
        category = self.stored.manifest.categories[self.category]
        making = category.making
        return digest(RECIPE, category.content, making.bits, making.licence, making.credit, self.options)[:16]


def train(
    dataset: str | Path,
    out: str | Path,
    category: Names = None,
    *,
    false_alarms: float | None = None,
    seed: int = 0,
    defect_size: float | None = None,
    good_only: bool = False,
    replace: bool = False,
    device: str | None = None,
    **filters: Any,
) -> dict[str, Report]:
    """Train a detector for each category of a folder or a Hub id into `out`, and return their reports.

    `false_alarms` is the share of good photos that may be flagged: 0.05, unless `mirage-ds threshold` has set
    another. `defect_size` is the side in pixels of the smallest defect to look for, by default that of the
    dataset's small ones. `good_only` leaves the defect samples out. `replace` lets another product take a
    category's place. `filters` are those of `mirage_ds.load`. A finished category is not trained again.

    Under a launcher the categories are spread over the processes, and each returns those that it had.

        mirage_ds.train("my-defects", "my-model", false_alarms=0.02)
    """
    folder = Path(out).expanduser()
    _check(false_alarms, seed, defect_size)
    stored = open_dataset(dataset)
    filters = {name: value for name, value in filters.items() if value not in (None, ())}
    names = select(stored.manifest, category=category, **filters).categories
    rows = {name: _rows(stored, name, filters, good_only) for name in names}
    check_out(folder)
    _retire_removed(stored, folder)
    if not rows:
        raise MirageError(f"{dataset} has no category. Build one first.")
    options: dict[str, Any] = {"seed": seed, "defect_size": defect_size, "good_only": good_only}
    options |= {
        name: value if isinstance(value, str | float | int) else sorted(value)
        for name, value in filters.items()
    }
    listing = listing_of(folder)
    jobs = [_succeeding(_Job(stored, name, rows[name], options, None), listing, replace) for name in names]
    with using_device(device):
        launch = join_launch()
        mine = jobs[launch.rank :: launch.size] if launch else jobs
        return {
            job.category: _train(job, folder, false_alarms, launch.device if launch else None) for job in mine
        }


def _check(false_alarms: float | None, seed: int, defect_size: float | None) -> None:
    if false_alarms is not None:
        check_rate(false_alarms)
    if seed < 0:
        raise MirageError(f"--seed is a whole number from 0, not {seed}.")
    if defect_size is not None and not 0 < defect_size < math.inf:
        raise MirageError(f"--defect-size is a length in pixels above 0, such as 4, not {defect_size}.")


def _rows(stored: Stored, name: str, filters: Mapping[str, Any], good_only: bool) -> list[Entry]:
    """Fails now, and not after the categories before this one have trained."""
    category = stored.manifest.categories[name]
    if category.normals < 2:
        raise MirageError(
            f"{name} has {category.normals} good photo(s) in {stored.place}. A detector compares new photos "
            "with good ones, and needs a few dozen. Add some, or choose other categories with --category."
        )
    rows = [row for row in list_rows(stored, name, filters) if row.good or not good_only]
    if category.samples and not good_only and all(row.good for row in rows):
        raise MirageError(f"No sample of {name} passes the filters. Loosen them, or choose with --category.")
    return rows


def _retire_removed(stored: Stored, folder: Path) -> None:
    """What `remove` took out of the dataset must not live on in the model."""
    states = {} if stored.commit else load_states(Path(stored.place))
    for name, report in listing_of(folder).index.categories.items():
        if not (name in states and states[name].removed):
            continue
        if not report.product or set(report.product) & set(marks_of(it.id for it in states[name].photos)):
            with updating(folder) as listing:
                if name in listing.index.categories:
                    retire(folder, name)
                    console.print(
                        f"{name} was removed from the dataset. Its model moves to {folder / PREVIOUS}."
                    )


def _succeeding(job: _Job, listing: Listing, may_replace: bool) -> _Job:
    """The folder's model is of this product if it shares a good photo, or passes half of those tried."""
    if not (listed := listing.index.categories.get(job.category)):
        return job
    good = [row for row in job.rows if row.good]
    if not set(marks(listed)).isdisjoint(marks_of(row.source_id for row in good)):
        return replace(job, earlier=listed)
    if files := listing.intact(job.category):
        tried = _predictions(files, good[:: math.ceil(len(good) / _TRIED)], "comparing with the old model")
        if np.mean([found.defective for found in tried.values()]) <= 0.5:
            return replace(job, earlier=listed)
    if not may_replace:
        raise MirageError(
            f"{listing.place} holds a model of {job.category} that was trained on other photos and does not "
            "pass these, so it may be of another product. Use another --out, or add --replace."
        )
    return job


def _predictions(files: Files, rows: Sequence[Entry], what: str) -> dict[Entry, Prediction]:
    """By the shipped file, without their heatmaps."""
    detector = Detector(files.contents[files.report.file], files.report.file)

    def predict(item: tuple[Entry, list[bytes]]) -> tuple[Entry, Prediction]:
        return item[0], replace(detector.predict(item[1][0]), heatmap=np.empty(0, np.float32))

    with progress_bars() as bars:
        results = in_parallel(predict, read_pictures(rows, "image"))
        return dict(bars.track(results, len(rows), description=f"{detector.category}: {what}"))


def _train(job: _Job, folder: Path, false_alarms: float | None, device: str | None) -> Report:
    with updating(folder) as listing:
        last = listing.intact(job.category)
    finished = last if last and last.report.key == job.key else None
    chosen = job.earlier.calibration if job.earlier and false_alarms is None else None
    rate = false_alarms or (chosen.asked if chosen and chosen.set_by == "rate" else None) or FALSE_ALARMS
    if finished:
        console.print(f"{job.category} is already trained.")
        now = finished.report.calibration
        if (now.asked, now.set_by) == (rate, "training") or (
            false_alarms is None and now.set_by != "training"
        ):
            with updating(folder):  # A kill may have left the index or the card behind.
                store(folder, job.category, finished)
            return finished.report
    elif chosen and chosen.set_by in ("value", "real photos"):
        console.print(f"The threshold of {job.category} does not carry over to a new model. Set it again.")
    choice = choose(job.rows, rate, job.options["seed"], job.options["defect_size"])
    model = Model.open(finished, "") if finished else _fit(job, choice, device)
    model = _with_spare_photos(model, choice.spare[len(model.tensors[GOOD]) - len(choice.bank) :])
    how = "rate" if chosen and chosen.set_by == "rate" else "training"
    model = model.with_threshold(calibrate(model.good_scores, rate).model_copy(update={"set_by": how}))
    options = {"false_alarms": rate, **job.options}
    files = replace(model, report=model.report.model_copy(update={"options": options})).files()
    with updating(folder):
        store(folder, job.category, files)
    return files.report


@without_collecting()
def _fit(job: _Job, choice: Choice, device: str | None) -> Model:
    from mirage_ds.detector.fitting import Fitting

    category = job.stored.manifest.categories[job.category]
    with progress_bars() as bars:
        fitted = Fitting(job.category, choice, job.options["seed"], device, bars).run()
    types = sorted({each.row.defect_type for each in fitted.held_out})
    good = np.array([each.scores for each in fitted.good], np.float32)
    # A photo that is unlike the rest is always flagged, so it counts as the worst.
    good[[each.unlike for each in fitted.good], 0] = good[:, 0].max()
    tensors = {
        GOOD: good,
        COUNTED: np.array([not each.twin for each in fitted.good]),
        SAMPLES: np.array([each.scores for each in fitted.held_out], np.float32).reshape(-1, good.shape[1]),
        TYPES: np.array([types.index(each.row.defect_type) for each in fitted.held_out], np.int64),
    }
    calibration = calibrate(good[:, 0], FALSE_ALARMS)
    fence = max(far_above(good[:, 0]), calibration.threshold)
    suspects = [each for each in fitted.good if each.unlike or each.scores[0] >= fence]
    report = Report(
        file=f"{safe_name(job.category)}.onnx",
        key=job.key,
        options=job.options,
        good_photos=category.normals,
        bank_photos=len(choice.bank),
        near_duplicates=sum(each.twin for each in fitted.good),
        samples=fitted.samples,
        scale=math.sqrt(math.prod(choice.framing.size) / math.prod(choice.shape)),
        tiles=math.prod(choice.framing.count),
        calibration=calibration,
        suspects=tuple(each.row.source_file for each in sorted(suspects, key=lambda each: -each.scores[0])),
        synthetic=dict.fromkeys(types, HeldOut(samples=0, caught=0)),
        licence=category.making.licence,
        credit=category.making.credit,
        framing=choice.framing,
        checks=fitted.checks,
        product=inherited((row.source_id for row in job.rows if row.good), job.earlier),
        versions=versions(),
    )
    return Model(job.category, category.making.bits, report, fitted.graph, fitted.tensors | tensors)


def _with_spare_photos(model: Model, rows: Sequence[Entry]) -> Model:
    """The model never met these good photos, so the shipped file itself scores them."""
    if not rows:
        return model
    found = _predictions(model.files(), rows, "further good photos")
    scores = np.array([[found[row].score, *found[row].checks.values()] for row in rows], np.float32)
    added = {GOOD: scores, COUNTED: np.array([not found[row].unlike for row in rows])}
    joined = {name: np.concatenate([model.tensors[name], each]) for name, each in added.items()}
    return replace(model, tensors=model.tensors | joined)
