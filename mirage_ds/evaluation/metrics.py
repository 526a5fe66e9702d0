"""Rankings and rates. Pixels are counted in histograms, so that memory does not grow with the test set."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from mirage_ds.types import Mask

_BINS = 2**16
PRO_LIMIT = 0.3
"""AUPRO integrates up to this false positive rate, as MVTec AD's evaluation does."""


class PixelMetrics:
    """Accumulates heatmaps from 0 to 1, in the 16 bits that `predict` writes."""

    def __init__(self) -> None:
        self.good, self.defective, self.overlap = np.zeros((3, _BINS))

    def add(self, heatmap: np.ndarray, mask: Mask) -> None:
        # The highest score comes first, so that cumulative sums count what a threshold lets through.
        bins = _BINS - 1 - np.rint(heatmap.clip(0, 1) * (_BINS - 1)).astype(np.intp)
        self.good += np.bincount(bins[~mask], minlength=_BINS)
        if not mask.any():
            return
        regions = cv2.connectedComponents(mask.astype(np.uint8))[1][mask]
        self.defective += np.bincount(bins[mask], minlength=_BINS)
        self.overlap += np.bincount(bins[mask], 1 / np.bincount(regions)[regions], _BINS)

    def auroc(self) -> float:
        return ranking_scores(self.good, self.defective)[0]

    def average_precision(self) -> float:
        return ranking_scores(self.good, self.defective)[1]

    def best_f1(self) -> float:
        found = np.cumsum(self.defective)
        return float(np.max(2 * found / (found + np.cumsum(self.good) + found[-1])))

    def aupro(self) -> float:
        """The mean share of each connected defect that is found, averaged over false positive rates."""
        false, overlap = _rate(self.good), _rate(self.overlap)
        end = int(np.searchsorted(false, PRO_LIMIT))
        last = np.interp(PRO_LIMIT, false[end - 1 : end + 1], overlap[end - 1 : end + 1])
        return float(np.trapezoid([*overlap[:end], last], [*false[:end], PRO_LIMIT]) / PRO_LIMIT)


def ranking_scores(good: np.ndarray, defective: np.ndarray) -> tuple[float, float]:
    """AUROC and average precision from how many pixels of each kind have each score, the highest first."""
    found = np.cumsum(defective)
    precision = found / np.maximum(found + np.cumsum(good), 1)
    return float(np.trapezoid(_rate(defective), _rate(good))), float(precision @ defective / found[-1])


def photo_ranking(scores: Sequence[float], defective: Sequence[bool]) -> tuple[float, float]:
    """AUROC and average precision of photos, of which some are good and some defective."""
    ranks = np.unique(np.negative(scores), return_inverse=True)[1]
    return ranking_scores(np.bincount(ranks, np.logical_not(defective)), np.bincount(ranks, defective))


def bounds(wrong: ArrayLike, count: int) -> np.ndarray:
    """The lowest and the highest true share, with 95% confidence (Clopper and Pearson), in the last axis."""
    from scipy.special import betaincinv

    some = np.asarray(wrong)
    low = np.where(some > 0, betaincinv(np.maximum(some, 1), count - some + 1, 0.025), 0)
    high = np.where(some < count, betaincinv(some + 1, np.maximum(count - some, 1), 0.975), 1)
    return np.stack([low, high], -1).round(4)


def _rate(histogram: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(histogram)]) / histogram.sum()
