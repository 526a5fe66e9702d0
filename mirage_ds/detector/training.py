"""`mirage_ds.train`: a detector for each category of a dataset, and the report on it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mirage_ds.console import console
from mirage_ds.dataset.selection import Names, select
from mirage_ds.dataset.stored import Stored, open_dataset
from mirage_ds.detector import making
from mirage_ds.detector.choosing import choose
from mirage_ds.detector.folder import (
    PREVIOUS,
    Listing,
    check_out,
    listing_of,
    retire,
    sheet_of,
    store,
    updating,
)
from mirage_ds.detector.making import Job, predictions
from mirage_ds.detector.model import Model
from mirage_ds.detector.product import marks, marks_of
from mirage_ds.detector.report import MISSES_MOST, Report
from mirage_ds.detector.rows import Entry, list_rows
from mirage_ds.detector.threshold import FALSE_ALARMS, check_rate
from mirage_ds.detector.zone import read_zone
from mirage_ds.errors import MirageError
from mirage_ds.files import remove
from mirage_ds.processes.launch import join_launch
from mirage_ds.runtime import using_device
from mirage_ds.settings import given
from mirage_ds.sheets import draw_sheet
from mirage_ds.store.state import load_states
from mirage_ds.store.workspace import picture_name
from mirage_ds.text import some

_TRIED = 8
"""The photos that an earlier model judges, to tell whether they show its product."""


def train(
    dataset: str | Path,
    out: str | Path,
    category: Names = None,
    *,
    false_alarms: float | None = None,
    seed: int = 0,
    defect_size: float | None = None,
    good_only: bool = False,
    zone: str | Path | None = None,
    replace: bool = False,
    device: str | None = None,
    **filters: Any,
) -> dict[str, Report]:
    """Train a detector for each category of a folder or a Hub id into `out`, and return their reports.

    `false_alarms` is the share of good photos that may be flagged: 0.05, unless `mirage-ds threshold` has set
    another. `defect_size` is the side in pixels of the smallest defect to look for, by default that of the
    dataset's small ones. `good_only` leaves the defect samples out. `zone` is a mask of what is inspected,
    or "product". `replace` lets another product take a category's place. `filters` are those of
    `mirage_ds.load`. A finished category is not trained again.

    Under a launcher the categories are spread over the processes, and each returns those that it had.

        mirage_ds.train("my-defects", "my-model", false_alarms=0.02)
    """
    folder = Path(out).expanduser()
    _check(false_alarms, seed, defect_size)
    inspected = None if zone is None else read_zone(zone)
    stored = open_dataset(dataset)
    filters = given(filters)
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
    if inspected is not None:
        options["zone"] = inspected if isinstance(inspected, str) else picture_name(inspected)
    listing = listing_of(folder)
    jobs = [
        _succeeding(Job(stored, name, rows[name], options, inspected, replace), listing) for name in names
    ]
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


def _succeeding(job: Job, listing: Listing) -> Job:
    """The folder's model is of this product if it shares a good photo, or passes half of those tried."""
    if not (listed := listing.index.categories.get(job.category)):
        return job
    good = [row for row in job.rows if row.good]
    if not set(marks(listed)).isdisjoint(marks_of(row.source_id for row in good)):
        return replace(job, earlier=listed)
    if files := listing.intact(job.category):
        tried = predictions(files, good[:: math.ceil(len(good) / _TRIED)], "comparing with the old model")
        if np.mean([found.defective for found in tried.values()]) <= 0.5:
            return replace(job, earlier=listed)
    if not job.may_replace:
        raise MirageError(
            f"{listing.place} holds a model of {job.category} that was trained on other photos and does not "
            "pass these, so it may be of another product. Use another --out, or add --replace."
        )
    return job


def _train(job: Job, folder: Path, false_alarms: float | None, device: str | None) -> Report:
    with updating(folder) as listing:
        last = listing.intact(job.category)
    finished = last if last and last.report.key == job.key else None
    chosen = job.earlier.calibration if job.earlier and false_alarms is None else None
    carried = chosen.asked if chosen and chosen.set_by == "rate" else None
    rate = false_alarms or carried or FALSE_ALARMS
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
    if job.earlier and job.earlier.zone and job.zone is None:
        console.print(f"The last model of {job.category} had a --zone. This one inspects the whole photo.")
    choice = choose(job.rows, rate, job.options["seed"], job.options["defect_size"])
    model, suspects = (Model.open(finished, ""), None) if finished else making.fit(job, choice, device)
    model = making.with_spare_photos(model, choice).at_rate(rate, "rate" if carried else "training")
    if not finished and model.report.misses_most:
        console.print(f"Warning: {job.category}: {MISSES_MOST}")
    options = {"false_alarms": rate, **job.options}
    files = replace(model, report=model.report.but(options=options)).files()
    judged = predictions(files, choice.picked, "false alarms") if choice.picked else {}
    if failing := [row.source_file for row, found in judged.items() if found.defective]:
        console.print(f"Warning: {job.category} still flags {some(failing)}. Add more good photos like them.")
    with updating(folder) as listing:
        if not job.earlier:  # Another run may have put its product there meanwhile.
            _succeeding(job, listing)
        store(folder, job.category, files)
        if suspects:
            draw_sheet(sheet_of(folder, files.report), "Good photos that look defective, and where", suspects)
        elif not finished:
            remove(sheet_of(folder, files.report))
    return files.report
