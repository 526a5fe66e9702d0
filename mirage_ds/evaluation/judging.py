"""Running models over one product's labelled photos, of which only figures and small pictures are kept."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from mirage_ds.arrays import resize, rgb
from mirage_ds.console import progress_bars
from mirage_ds.detector.detector import Detector, Prediction
from mirage_ds.errors import MirageError
from mirage_ds.evaluation.tally import Answer, Tally
from mirage_ds.iterating import in_parallel
from mirage_ds.sheets import encode_jpeg, in_colours, outlined, thumbnail
from mirage_ds.sources.real_defects import RealPhoto
from mirage_ds.text import printable
from mirage_ds.types import GOOD, Heatmap, Mask, Pixels

_TILE = 200
_TRUTH = (60, 255, 120)
_HIGHEST = 1e6
"""Stands for a score that is no number, which JSON cannot hold."""


@dataclass
class Judged:
    """One product's photos. All its models are scored on the same ones."""

    tallies: dict[str, Tally]
    pictures: dict[str, dict[str, str]] = field(default_factory=dict)
    """By photo and model: the photo with its heat as an address, for those that any model gets wrong."""
    trained_on: list[str] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Looked:
    found: dict[str, Prediction]
    mask: Mask | None
    pictures: dict[str, str]


def judge(detectors: Mapping[str, Detector], photos: Sequence[RealPhoto], root: Path) -> Judged:
    judged = Judged({name: Tally() for name in detectors})

    def look(real: RealPhoto) -> _Looked | MirageError | None:
        try:
            pixels = {each.bits: each for each in detectors.values()}
            read = {bits: each.read(real.path) for bits, each in pixels.items()}
        except MirageError as error:
            return error
        if any(each.was_trained_on(read[each.bits]) for each in detectors.values()):
            return None
        photo, found = (
            next(iter(read.values())),
            {n: it.predict(read[it.bits]) for n, it in detectors.items()},
        )
        mask = real.read_mask(photo.shape)
        wrong = any(each.defective == (real.defect == GOOD) for each in found.values())
        pictures = {name: _picture(photo, each.heatmap, mask) for name, each in found.items() if wrong}
        return _Looked(found, mask if real.defect == GOOD or mask.any() else None, pictures)

    with progress_bars() as bars:
        results = bars.track(in_parallel(look, photos), len(photos), description="Inspecting photos")
        for real, result in zip(photos, results, strict=True):
            file = printable(
                (real.path.relative_to(root) if real.path.is_relative_to(root) else real.path).as_posix()
            )
            if result is None:
                judged.trained_on.append(file)
            elif isinstance(result, MirageError):
                judged.unreadable[file] = str(result)
            else:
                judged.pictures[file] = result.pictures
                for name, each in result.found.items():
                    answer = Answer(
                        file=file, defect=real.defect, score=min(each.score, _HIGHEST), flagged=each.defective
                    )
                    judged.tallies[name].add(answer, each.heatmap, result.mask)
    return judged


def _picture(photo: Pixels, heatmap: Heatmap, mask: Mask) -> str:
    """The photo, its heat and, if it is large, a close-up. True defects are outlined."""
    small = thumbnail(photo, _TILE)
    shape = small.shape
    views = [(small, mask), (cv2.addWeighted(small, 0.3, in_colours(resize(heatmap, shape)), 0.7, 0), mask)]
    if max(mask.shape) > 2 * _TILE:
        spot = np.array(np.unravel_index((heatmap + 2 * mask).argmax(), mask.shape))
        side = min(_TILE, *mask.shape)
        top, left = (spot - side // 2).clip(0, np.subtract(mask.shape, side))
        window = np.s_[top : top + side, left : left + side]
        views.append((rgb(resize(photo[window], (shape[0],) * 2)), mask[window]))
    content = encode_jpeg(np.hstack([outlined(view, truth, _TRUTH) for view, truth in views]), 70)
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"
