"""`mirage-ds threshold`: another threshold for a trained model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mirage_ds.console import progress_bars
from mirage_ds.detector.detector import Detector
from mirage_ds.detector.folder import read_index, store, updating
from mirage_ds.detector.model import Files, Model
from mirage_ds.detector.report import Report
from mirage_ds.detector.threshold import at_value, calibrate, check_rate, separating
from mirage_ds.errors import MirageError
from mirage_ds.iterating import in_parallel
from mirage_ds.sources.real_defects import find_test_photos
from mirage_ds.text import some
from mirage_ds.types import GOOD


@dataclass(frozen=True)
class Change:
    before: float
    report: Report
    good: np.ndarray
    defective: np.ndarray
    """The scores of the real photos, if any."""


def set_threshold(
    folder: Path,
    category: str | None = None,
    *,
    false_alarms: float | None = None,
    value: float | None = None,
    real: Path | None = None,
) -> dict[str, Change]:
    """A rate alone applies to every category, unless one is named."""
    if (value is None) == (false_alarms is None and real is None):
        raise MirageError(
            "Give --false-alarms, --value or --real. Only --real and --false-alarms go together."
        )
    if false_alarms is not None:
        check_rate(false_alarms)
    read_index(folder)
    with updating(folder) as listing:
        everywhere = category is None and value is None and real is None and listing.index.categories
        changes = {}
        for name in everywhere or [listing.choose(category)]:
            files = listing.files(name)
            model = Model.open(files, "change its threshold")
            good, defective = _score(files, name, real) if real else (np.empty(0), np.empty(0))
            scores = good if real else model.good_scores
            if value is not None:
                calibration, how = at_value(scores, value), "value"
            elif false_alarms is not None:
                calibration = (
                    calibrate(good, false_alarms)
                    if real
                    else model.at_rate(false_alarms, "").report.calibration
                )
                how = "real photos" if real else "rate"
            elif len(defective):
                calibration, how = at_value(good, separating(good, defective)), "real photos"
            else:
                raise MirageError(f"{real} has only good photos. Add defective ones, or give --false-alarms.")
            new = model.with_threshold(calibration.but(set_by=how)).files()
            store(folder, name, new)
            changes[name] = Change(files.report.calibration.threshold, new.report, good, defective)
    return changes


def _score(files: Files, category: str, real: Path) -> tuple[np.ndarray, np.ndarray]:
    """The scores of the good photos and of the defective ones."""
    found = find_test_photos(real, masks=False)
    if category not in found and len(found) > 1:
        raise MirageError(
            f"{real} has photos of {', '.join(found)}, and none of {category}. Name one's folder."
        )
    photos = found.get(category) or next(iter(found.values()))
    good = np.array([photo.defect == GOOD for photo in photos])
    if not good.any():
        raise MirageError(f"{real} has no good photos. Put some in good/, beside the defective ones.")
    detector = Detector(files.contents[files.report.file], files.report.file)
    with progress_bars() as bars:
        judged = in_parallel(lambda photo: detector.predict(photo.path), photos)
        verdicts = list(bars.track(judged, len(photos), description="Inspecting photos"))
    if unlike := [
        it.path for it, verdict in zip(photos, verdicts, strict=True) if it.defect == GOOD and verdict.unlike
    ]:
        raise MirageError(
            f"{some(unlike)}: unlike the product of {category}, so no threshold lets them pass. "
            "Remove them, or train on such photos."
        )
    scores = np.array([verdict.score for verdict in verdicts])
    return scores[good], scores[~good]
