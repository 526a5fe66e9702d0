"""`mirage-ds predict`: a folder of photos becomes a table of verdicts, heatmaps and overlays."""

import csv
import io
import json
import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mirage_ds.console import progress_bars
from mirage_ds.detector.detector import Detector
from mirage_ds.detector.found import HEATMAPS, OVERLAYS, OWN_NAMES, REGIONS, RUN, TABLE, Found, claimed
from mirage_ds.detector.intake import take_in
from mirage_ds.detector.overlay import overlay
from mirage_ds.detector.regions import Region
from mirage_ds.detector.session import versions
from mirage_ds.detector.threshold import drift
from mirage_ds.errors import MirageError
from mirage_ds.files import safe_name
from mirage_ds.iterating import in_parallel
from mirage_ds.runtime import is_out_of_memory, threads, threads_for
from mirage_ds.sheets import encode_jpeg
from mirage_ds.sources.decode import opened
from mirage_ds.sources.images import encode_png
from mirage_ds.text import printable

_NO_MEMORY = "not enough memory. Crop or reduce it."


@dataclass(frozen=True)
class Verdict:
    """A row of the table, and the photo's rows in that of the regions."""

    file: str
    score: float | None
    """None if the photo was not inspected."""
    defective: bool
    heatmap: str = ""
    overlay: str = ""
    note: str = ""
    regions: tuple[Region, ...] = ()


@dataclass(frozen=True)
class Run:
    detector: Detector
    verdicts: list[Verdict]
    not_judged: list[str]
    """The files that are no photos."""

    @property
    def drift(self) -> str:
        scores, report = (
            [each.score for each in self.verdicts if each.score is not None],
            self.detector.report,
        )
        return drift(report.calibration, scores, self.detector.threshold) if report else ""


def predict_folder(load: Callable[[], Detector], photos: Path, out: Path) -> Run:
    """`photos` is a folder, read at any depth, or one file.

    An earlier run's output in `out` is gone before the model loads, or anything else can fail.
    """
    with claimed(out, photos) as found:
        detector = load()
        files, others = take_in(photos, [out / name for name in OWN_NAMES])
        root = photos if photos.is_dir() else photos.parent
        names = {file: printable(file.relative_to(root).as_posix()) for file in (*files, *others)}
        found.check_free(picture for file in files for picture in _pictures(names[file]))

        def judge(file: Path) -> Verdict:
            return _judge(detector, file, names[file], found)

        with progress_bars() as bars:
            task, verdicts = bars.add_task("Inspecting photos", total=len(files)), {}
            together = in_parallel(lambda file: None if _is_huge(file) else judge(file), files)
            for file, verdict in zip(files, together, strict=True):
                # It may have been the photo beside it that took the memory.
                if verdict and not verdict.note.endswith(_NO_MEMORY):
                    verdicts[file] = verdict
                    bars.advance(task)
            for file in files:
                if file not in verdicts:
                    verdicts[file] = judge(file)
                    bars.advance(task)
        run = Run(detector, [verdicts[file] for file in files], [names[file] for file in others])
        _write(run, root, found)
    return run


def _is_huge(file: Path) -> bool:
    """Whether the threads could not each hold such a photo."""
    with suppress(MirageError), opened(file) as image:
        return threads_for(image.width * image.height) < threads()
    return False


def _pictures(name: str) -> tuple[str, str]:
    """The photo's own extension stays, so that a.jpg and a.png do not share a heatmap."""
    stem = "/".join(part if len(part.encode()) < 240 else safe_name(part) for part in name.split("/"))
    return f"{HEATMAPS}/{stem}.png", f"{OVERLAYS}/{stem}.jpg"


def _judge(detector: Detector, file: Path, name: str, found: Found) -> Verdict:
    heatmap, drawn = _pictures(name)
    try:
        result = detector.predict(photo := detector.read(file))
        if not math.isfinite(result.score):
            return Verdict(
                name, None, True, note="not inspected: the model gave no number. It may be damaged."
            )
        levels: np.ndarray = np.rint(result.heatmap * 65535).astype(np.uint16)
        pictures = {heatmap: encode_png(levels)}
        if result.defective:
            pictures[drawn] = encode_jpeg(overlay(photo, result.heatmap), 90)
    except MirageError as error:
        return Verdict(name, None, True, note=f"unreadable: {error}")
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        return Verdict(name, None, True, note=f"not inspected: {_NO_MEMORY}")
    for path, content in pictures.items():
        found.write(path, content)
    return Verdict(
        name, result.score, result.defective, heatmap, drawn * result.defective, result.cause, result.regions
    )


def _write(run: Run, root: Path, found: Found) -> None:
    """The table comes last, so that it stands only for a finished run."""
    detector = run.detector
    record = {
        "category": detector.category,
        "model_sha256": detector.sha256,
        "threshold": detector.threshold,
        "min_size": detector.min_size,
        "drift": run.drift,
        "photos": str(root.absolute()),
        "bits": detector.bits,
        "several_categories": detector.has_siblings,
        "versions": versions(),
        "calibrated_with": detector.report.versions if detector.report else None,
        "not_judged": run.not_judged,
    }
    found.write(RUN, json.dumps(record, indent=2) + "\n")
    regions = (
        [_as_cell(verdict.file), *region.box, region.area, f"{region.score:.6f}", region.cause]
        for verdict in run.verdicts
        for region in verdict.regions
    )
    found.write(REGIONS, _table(["file", "x", "y", "width", "height", "area", "score", "cause"], regions))
    columns = ["file", "score", "defective", "heatmap", "overlay", "note"]
    found.write(TABLE, _table(columns, map(_cells, run.verdicts)))


def _table(columns: list[str], rows: Iterable[list[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([columns, *rows])
    return text.getvalue()


def _cells(verdict: Verdict) -> list[object]:
    score, defective = "" if verdict.score is None else f"{verdict.score:.6f}", str(verdict.defective).lower()
    return [_as_cell(verdict.file), score, defective, verdict.heatmap, verdict.overlay, verdict.note]


def _as_cell(file: str) -> str:
    """A spreadsheet would run these as formulas. With ./ in front they are text, and the same path."""
    return f"./{file}" if file.lstrip().startswith(("=", "+", "-", "@")) else file
