"""`mirage_ds.train`: a detector for each category of a dataset, and the report on it."""

import math
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mirage_ds.console import console, progress_bars
from mirage_ds.dataset.selection import Names, select
from mirage_ds.dataset.stored import Stored, open_dataset
from mirage_ds.detector.choosing import choose
from mirage_ds.detector.export import to_onnx
from mirage_ds.detector.fitting import Fitting, Scored
from mirage_ds.detector.folder import HeldOut, Report, Stamp, check_out, store, updating
from mirage_ds.detector.rows import Entry, list_rows
from mirage_ds.detector.threshold import calibrate, check_rate, far_above
from mirage_ds.errors import MirageError
from mirage_ds.files import digest, safe_name
from mirage_ds.runtime import using_device
from mirage_ds.workers.launch import join_launch

RECIPE = 2
"""Raise it when the same rows and options give another model, so that finished categories train again."""


def train(
    dataset: str | Path,
    out: str | Path,
    category: Names = None,
    *,
    false_alarms: float = 0.05,
    seed: int = 0,
    defect_size: float | None = None,
    good_only: bool = False,
    device: str | None = None,
    **filters: Any,
) -> dict[str, Report]:
    """Train a detector for each category of a folder or a Hub id into `out`, and return their reports.

    `false_alarms` is the share of good photos that may be flagged. `defect_size` is the side in pixels of the
    smallest defect to look for, by default that of the dataset's small ones. `good_only` leaves the defect
    samples out. `filters` are those of `mirage_ds.load`. A finished category is not trained again.

    Under a launcher the categories are spread over the processes, and each returns those that it had.

        mirage_ds.train("my-defects", "my-model", false_alarms=0.02)
    """
    folder = Path(out).expanduser()
    _check(false_alarms, seed, defect_size)
    stored = open_dataset(dataset)
    filters = {name: value for name, value in filters.items() if value not in (None, ())}
    names = select(stored.manifest, category=category, **filters).categories
    rows = {name: _rows(stored, name, filters, good_only) for name in names}
    if not rows:
        raise MirageError(f"{dataset} has no category. Build one first.")
    check_out(folder)
    options: dict[str, Any] = {
        "false_alarms": false_alarms,
        "seed": seed,
        "defect_size": defect_size,
        "good_only": good_only,
    }
    options |= {
        name: value if isinstance(value, str | float | int) else sorted(value)
        for name, value in filters.items()
    }
    with using_device(device):
        launch = join_launch()
        mine = names[launch.rank :: launch.size] if launch else names
        device = launch.device if launch else None
        return {name: _train_category(stored, name, rows[name], folder, options, device) for name in mine}


def _check(false_alarms: float, seed: int, defect_size: float | None) -> None:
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


def _train_category(
    stored: Stored, name: str, rows: list[Entry], folder: Path, options: dict[str, Any], device: str | None
) -> Report:
    category = stored.manifest.categories[name]
    making = category.making
    key = digest(RECIPE, category.content, making.bits, making.licence, making.credit, options)[:16]
    with updating(folder) as index:
        last = index.categories.get(name)
        if last and last.key == key and (folder / last.file).is_file():
            console.print(f"{name} is already trained.")
            return last
    choice = choose(rows, options["false_alarms"], options["seed"], options["defect_size"])
    with progress_bars() as bars:
        fitted = Fitting(name, choice, options["seed"], device, bars).run()
    calibration = calibrate(_telling_scores(fitted.good), options["false_alarms"])
    fence = max(far_above([each.score for each in fitted.good]), calibration.threshold)
    suspects = sorted(
        (each for each in fitted.good if each.unlike or each.score >= fence), key=lambda each: -each.score
    )
    counts = Counter(each.row.defect_type for each in fitted.held_out)
    caught = Counter(each.row.defect_type for each in fitted.held_out if each.score > calibration.threshold)
    report = Report(
        file=f"{safe_name(name)}.onnx",
        key=key,
        options=options,
        good_photos=category.normals,
        bank_photos=len(choice.bank),
        near_duplicates=sum(each.twin for each in fitted.good),
        samples=fitted.samples,
        scale=choice.framing.scale(choice.shape),
        tiles=choice.framing.tiles(choice.shape),
        calibration=calibration,
        suspects=tuple(each.row.source_file for each in suspects),
        synthetic={kind: HeldOut(samples=counts[kind], caught=caught[kind]) for kind in sorted(counts)},
        licence=making.licence,
        credit=making.credit,
    )
    stamp = Stamp(category=name, threshold=calibration.threshold, bits=making.bits)
    store(folder, name, report, to_onnx(fitted.model, stamp))
    return report


def _telling_scores(good: list[Scored]) -> list[float]:
    """One for each distinct photo. One that is unlike the rest is always flagged, so it counts as worst."""
    worst = max(each.score for each in good)
    return [worst if each.unlike else each.score for each in good if not each.twin]
