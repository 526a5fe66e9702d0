"""From the scores of photos that the model has not seen to a threshold, and what it promises."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from mirage_ds.errors import MirageError
from mirage_ds.types import Record

CONFIDENCE = 0.95
FALSE_ALARMS = 0.05
_WIDEST = 1.0
"""The most room that is left above the good photos, in their spreads."""
Scores = Sequence[float] | np.ndarray


class Calibration(Record):
    threshold: float
    """A photo is defective when its score is higher."""
    photos: int
    """The distinct good photos that the rates below come from."""
    asked: float | None
    """None unless a rate set the threshold."""
    expected: float
    """The share of new good photos that are flagged, on average over sets of calibration photos."""
    bound: float
    """With `CONFIDENCE`, the share is no higher than this."""
    set_aside: int = 0
    """Further good photos, which scored far above the rest. `bound` counts them, and `expected` does not."""
    set_by: Literal["training", "rate", "value", "real photos"] = "training"
    usual: float | None = None
    """Three quarters of those photos score below it."""

    @property
    def basis(self) -> str:
        if self.set_by == "real photos":
            return f"from new photos, {self.photos} of them good"
        scored = f"{self.photos} good photos, each scored without itself"
        return f"as given; the rates are from {scored}" if self.set_by == "value" else f"from {scored}"

    @property
    def needed(self) -> int:
        """The fewest photos that can support the rate asked for."""
        return math.ceil(1 / self.asked - 1e-9) - 1 if self.asked else 0


def check_rate(false_alarms: float) -> None:
    if not 1e-6 <= false_alarms <= 0.5:
        raise MirageError(
            f"--false-alarms is a fraction from 0.000001 to 0.5, such as 0.05 for 5%, not {false_alarms}."
        )


def checked(threshold: float | str) -> float:
    """As the graph holds it, so that both give one verdict."""
    try:
        if abs(value := float(threshold)) < 1e30:
            return float(np.float32(value))
    except ValueError:
        pass
    raise MirageError(f"A threshold is a finite number, such as 2.5, not {threshold}.")


def at_value(good: Scores, threshold: float) -> Calibration:
    """Conformal: a new good photo exceeds the k-th highest of n scores with probability k / (n + 1).

    For the threshold that was drawn, the true rate follows Beta(k, n + 1 - k), whatever the scores' law.
    Between two scores, k lies between their ranks.
    """
    from scipy.special import betaincinv

    threshold, count = checked(threshold), len(good)
    rank = round(float(np.interp(threshold, np.sort(good), np.arange(count, 0, -1), left=count + 1)), 3)
    bound = float(betaincinv(rank, count + 1 - rank, CONFIDENCE)) if rank <= count else 1.0
    expected, usual = rank / (count + 1), float(np.quantile(good, 0.75))
    return Calibration(
        threshold=threshold, photos=count, asked=None, expected=expected, bound=bound, usual=usual
    )


def calibrate(good: Scores, false_alarms: float) -> Calibration:
    threshold = np.interp(false_alarms * (len(good) + 1), np.arange(1, len(good) + 1), np.sort(good)[::-1])
    return at_value(good, float(threshold)).but(asked=false_alarms)


def odd_ones(scores: np.ndarray, false_alarms: float) -> np.ndarray:
    """Of photos x checks, the numbers of the photos that must not decide the threshold.

    They lie beyond Tukey's fence in a check, and above the threshold of the rest. There are no more of them
    than the rate allows, or two, so that they can at most about double it.
    """
    low, high = np.quantile(scores, [0.25, 0.75], axis=0)
    beyond = np.where(scores > high + 1.5 * (high - low), scores, -np.inf).max(axis=1)
    most = min(len(scores) // 8, max(2, math.floor(false_alarms * (len(scores) + 1))))
    odd = np.argsort(-beyond)[:most]
    return odd[beyond[odd] > calibrate(np.delete(scores.max(axis=1), odd), false_alarms).threshold]


def room_above(good: Scores, samples: Scores) -> float:
    """Where nine in ten samples lie more than a spread above the good photos, half of the rest.

    It is limited, since real defects are fainter than samples.
    """
    if not len(samples):
        return 0.0
    gap = np.quantile(samples, 0.1) - calibrate(good, FALSE_ALARMS).threshold
    return float(np.clip((gap - 1) / 2, 0, _WIDEST))


def separating(good: Scores, defective: Scores) -> float:
    """Inside the lowest gap that gives the least sum of the shares missed and flagged."""
    scores = np.unique([*good, *defective])
    missed, passed = (
        np.searchsorted(np.sort(each), scores, "right") / len(each) for each in (defective, good)
    )
    best = int(np.argmin((missed - passed).round(9)))
    # The score of a photo that is unlike the product lies far out, and says nothing about the gap.
    room = min(scores[min(best + 1, len(scores) - 1)] - scores[best], 2 * _WIDEST)
    return float(scores[best] + room / 2)


def drift(calibration: Calibration, scores: Scores, threshold: float) -> str:
    """A sentence, if a run's scores are not the calibration's. Defects are flagged, so the rest must tell."""
    passed, usual = [score for score in scores if score <= threshold], calibration.usual
    if len(scores) >= 20 and len(passed) < 0.1 * len(scores):
        return "Nearly every photo is flagged. Unless they are all defective, the scores have drifted."
    high = sum(score > usual for score in passed) if usual is not None else 0
    # Three standard deviations, and enough to matter.
    if high > max(0.5 * len(passed), 0.25 * len(passed) + 1.3 * math.sqrt(len(passed)), 4):
        return (
            f"The scores have drifted: {high} of the {len(passed)} photos that pass score above {usual:.2f}, "
            "which a quarter of the calibration's did."
        )
    return ""
