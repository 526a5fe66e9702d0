"""The one scorer: from a model's answers on labelled photos to its figures."""

from collections.abc import Sequence

import cv2
import numpy as np

from mirage_ds.detector.report import Tested
from mirage_ds.evaluation.metrics import PixelMetrics, bounds, photo_ranking
from mirage_ds.types import GOOD, Heatmap, Mask, Record

_SIZES = {8: "under 8 px", 32: "8 to 31 px", 128: "32 to 127 px", np.inf: "128 px or more"}
_NO_SIZE = "no mask"


class Answer(Record):
    """A model's, on one photo."""

    file: str
    defect: str
    """The true type, or `good`."""
    size: int | None = None
    """The length of its largest defect in pixels, if it has a mask."""
    score: float
    flagged: bool

    @property
    def is_wrong(self) -> bool:
        return self.flagged == (self.defect == GOOD)


class Misses(Record):
    defective: int
    missed: int
    bounds: tuple[float, float]

    @classmethod
    def among(cls, answers: Sequence[Answer]) -> "Misses":
        missed = sum(each.is_wrong for each in answers)
        return cls(defective=len(answers), missed=missed, bounds=bounds(missed, len(answers)).tolist())


class Figures(Tested):
    """A figure is None where the photos cannot give it."""

    caught: float | None
    image_ap: float | None
    pixel_auroc: float | None
    pixel_f1: float | None
    aupro: float | None
    by_type: dict[str, Misses]
    by_size: dict[str, Misses]


class Tally:
    def __init__(self, step: int = 2) -> None:
        """Pixel figures take every `step`-th row and column."""
        self.answers: list[Answer] = []
        self._pixels, self._step = PixelMetrics(), np.s_[::step, ::step]

    def add(self, answer: Answer, heatmap: Heatmap, mask: Mask | None) -> None:
        """`mask` is None for a defect that nobody has outlined, which then counts in no pixel figure."""
        if mask is not None:
            self._pixels.add(heatmap[self._step], mask[self._step])
            if mask.any():
                size = cv2.connectedComponentsWithStats(mask.view(np.uint8))[2][1:, 2:4].max()
                answer = answer.but(size=int(size))
        self.answers.append(answer)

    def figures(self) -> Figures:
        answers, pixels = self.answers, self._pixels
        defects = [each for each in answers if each.defect != GOOD]
        good, misses = len(answers) - len(defects), Misses.among(defects)
        alarms = sum(each.is_wrong for each in answers) - misses.missed
        scores, truths = [each.score for each in answers], [each.defect != GOOD for each in answers]
        image_auroc, image_ap = photo_ranking(scores, truths) if good and defects else (None, None)
        masked = bool(pixels.defective.any() and pixels.good.any())
        types = {
            name: [it for it in defects if it.defect == name]
            for name in sorted({it.defect for it in defects})
        }
        sizes = {name: [it for it in defects if _size(it) == name] for name in (*_SIZES.values(), _NO_SIZE)}
        return Figures(
            defective=len(defects),
            missed=misses.missed,
            missed_bounds=misses.bounds,
            caught=1 - misses.missed / len(defects) if defects else None,
            good=good,
            false_alarms=alarms,
            false_alarm_bounds=bounds(alarms, good).tolist(),
            image_auroc=image_auroc,
            image_ap=image_ap,
            pixel_auroc=pixels.auroc() if masked else None,
            pixel_ap=pixels.average_precision() if masked else None,
            pixel_f1=pixels.best_f1() if masked else None,
            aupro=pixels.aupro() if masked else None,
            by_type={name: Misses.among(each) for name, each in types.items()},
            by_size={name: Misses.among(each) for name, each in sizes.items() if each},
        )


def _size(answer: Answer) -> str:
    return next(name for end, name in _SIZES.items() if answer.size < end) if answer.size else _NO_SIZE
