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
from mirage_ds.detector.overlay import in_colours
from mirage_ds.detector.session import in_parallel
from mirage_ds.errors import MirageError
from mirage_ds.evaluation.tally import Answer, Tally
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
    zoom = _TILE / max(mask.shape)
    shape = tuple(max(1, round(length * zoom)) for length in mask.shape)
    small = rgb(resize(photo, shape))
    views = [(small, mask), (cv2.addWeighted(small, 0.3, in_colours(resize(heatmap, shape)), 0.7, 0), mask)]
    if zoom < 0.5:
        spot = np.array(np.unravel_index((heatmap + 2 * mask).argmax(), mask.shape))
        side = min(_TILE, *mask.shape)
        top, left = (spot - side // 2).clip(0, np.subtract(mask.shape, side))
        window = np.s_[top : top + side, left : left + side]
        views.append((rgb(resize(photo[window], (shape[0],) * 2)), mask[window]))
    tiles = []
    for view, truth in views:
        around = cv2.dilate(
            (resize(truth.astype(np.float32), view.shape) > 0).view(np.uint8), np.ones((5, 5))
        )
        contours = cv2.findContours(around, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
        tiles.append(cv2.drawContours(view.copy(), contours, -1, _TRUTH))
    content = cv2.imencode(".jpg", np.hstack(tiles)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 75])[1]
    return f"data:image/jpeg;base64,{base64.b64encode(content).decode()}"
