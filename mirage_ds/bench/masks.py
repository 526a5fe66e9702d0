"""Score maskers on before/after pairs whose masks are known."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from mirage_ds.align.pair import align
from mirage_ds.arrays import blur, resize, rgb
from mirage_ds.errors import MirageError
from mirage_ds.evaluation.metrics import ranking_scores
from mirage_ds.masks.masker import Masker
from mirage_ds.masks.threshold import TOP, histogram, iou, to_mask
from mirage_ds.sources.images import read_image, read_mask
from mirage_ds.sources.pairs import PairFiles
from mirage_ds.types import Heatmap, Mask, Pair, Pixels, Rejected


class PixelDifference:
    name = "pixel difference"
    threshold = 0.1

    def heatmaps(self, pairs: Sequence[Pair]) -> list[Heatmap]:
        gaps = (cv2.absdiff(rgb(pair.source), rgb(pair.edited)) for pair in pairs)
        return [blur(gap.mean(axis=2, dtype=np.float32) / 255, 1) for gap in gaps]


@dataclass(frozen=True)
class Score:
    """IoU is the mean over the defects; AUROC and AP pool the pixels of all pairs. None: not defined."""

    masker: str
    iou: float | None
    auroc: float | None
    ap: float | None
    defects: int
    missed: int
    unchanged: int
    unchanged_empty: int
    unaligned: int
    seconds: float | None


def check_references(rows: Sequence[PairFiles]) -> None:
    """Read every file once, so that a bad one is found before any model runs."""
    for row in rows:
        if row.mask is None:
            raise MirageError(
                f"The pair {row.id} has no true mask. The benchmark needs a `mask` for every row."
            )
        read_mask(row.mask, read_image(row.source).shape)
        read_image(row.edited)


def score_masker(rows: Sequence[PairFiles], masker: Masker, threshold: float) -> Score:
    """A pair that cannot be aligned counts as a wrong answer. Pixel difference is not aligned at all."""

    def answer(row: PairFiles) -> tuple[Heatmap, Mask] | None:
        heatmap = _heatmap(masker, read_image(row.source), read_image(row.edited), row.defect)
        return None if heatmap is None else (heatmap, to_mask(heatmap, threshold))

    return _score(rows, masker.name, answer)


def score_folder(rows: Sequence[PairFiles], folder: Path) -> Score:
    """Of another tool's masks, named `<id>.png`. One that is missing counts as a wrong answer."""
    if not any((folder / f"{row.id}.png").is_file() for row in rows):
        raise MirageError(f"{folder} has no mask of any pair. Name each after its id, as {rows[0].id}.png.")

    def answer(row: PairFiles) -> tuple[Heatmap, Mask] | None:
        if not (file := folder / f"{row.id}.png").is_file():
            return None
        mask = read_mask(file, read_image(row.source).shape)
        return mask.astype(np.float32), mask

    return replace(_score(rows, folder.resolve().name, answer), seconds=None)


def _score(
    rows: Sequence[PairFiles], name: str, answer: Callable[[PairFiles], tuple[Heatmap, Mask] | None]
) -> Score:
    counts = np.zeros((2, TOP + 1), np.int64)
    ious, empties, missed, unaligned, seconds = [], [], 0, 0, 0.0
    for row in rows:
        assert row.mask is not None
        truth, start = read_mask(row.mask), time.perf_counter()
        given = answer(row)
        seconds += time.perf_counter() - start
        unaligned += (failed := given is None)
        heatmap, found = given or (np.zeros(truth.shape, np.float32), np.zeros_like(truth))
        counts += histogram(heatmap, truth)
        if truth.any():
            ious.append(iou(found, truth))
            missed += not found.any()
        else:
            empties.append(not failed and not found.any())
    auroc, ap = ranking_scores(*counts[:, ::-1]) if counts.any(axis=1).all() else (None, None)
    mean = float(np.mean(ious)) if ious else None
    return Score(
        name,
        mean,
        auroc,
        ap,
        len(ious),
        missed,
        len(empties),
        sum(empties),
        unaligned,
        seconds / len(rows),
    )


def _heatmap(masker: Masker, source: Pixels, edited: Pixels, defect: str) -> Heatmap | None:
    if isinstance(masker, PixelDifference):
        return masker.heatmaps([Pair(source, resize(edited, source.shape), np.ones(source.shape[:2], bool))])[
            0
        ]
    try:
        return masker.heatmaps([align(source, edited, [defect] if defect else [])])[0]
    except Rejected:
        return None
