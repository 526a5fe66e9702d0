"""How likely it is that a person would overrule the pipeline on an attempt, and why."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from mirage_ds.filters.region import PASS
from mirage_ds.iterating import grouped
from mirage_ds.store.workspace import Outcome
from mirage_ds.types import DRAFTED, Reason, Sample

_CLIP_REASONS = (Reason.CLIP_C1, Reason.CLIP_C2, Reason.CLIP_C3)
_CLIP_SCALE = 0.01
"""Similarities of near-identical pictures differ by hundredths, so a margin of 0.01 is half as doubtful."""
_ODD_AREA = 16
"""An area this many times larger or smaller than usual is wholly doubtful."""
_HUGE_AREA = 0.4
_WORTH_SAYING = 0.35


@dataclass(frozen=True, order=True)
class Doubt:
    level: float
    """From 0 to 1, and more for what no person has ever checked."""
    why: str = ""


def doubts(outcomes: Sequence[Outcome]) -> list[Doubt]:
    """One for each outcome. Kept samples are judged against the kept ones of their category."""
    kept = [outcome.sample for outcome in outcomes if outcome.reason is None]
    changes = grouped((each.category, each.change_score) for each in kept)
    areas = grouped(((each.category, each.defect_type), each.mask_area) for each in kept)
    usual_change = {category: median(values) for category, values in changes.items()}
    usual_area = {kind: median(values) for kind, values in areas.items()}

    def judge(outcome: Outcome) -> Doubt:
        sample = outcome.sample
        if sample.masker == DRAFTED:
            return Doubt(1.1, "A model drafted this outline, and its grafts follow it")
        if outcome.reason:
            return _of_reject(outcome)
        return _of_kept(
            sample, usual_change[sample.category], usual_area[sample.category, sample.defect_type]
        )

    return [doubt if doubt.level >= _WORTH_SAYING else Doubt(doubt.level) for doubt in map(judge, outcomes)]


def _near_zero(margin: float) -> float:
    return _CLIP_SCALE / (_CLIP_SCALE + abs(margin))


def _of_kept(sample: Sample, usual_change: float, usual_area: float) -> Doubt:
    signs = [Doubt(min(sample.mask_area / _HUGE_AREA, 1), "The mask covers much of the picture")]
    if (score := sample.region_score) is not None:
        signs.append(Doubt(min((1 - score) / (1 - PASS), 1), "A part of the mask may be no defect"))
    elif (margin := sample.clip_margin) is not None:
        failed = Doubt(1, "Kept, though it fails a CLIP condition")
        signs.append(failed if margin < 0 else Doubt(_near_zero(margin), "Passes CLIP narrowly"))
    if usual_change:
        signs.append(Doubt(1 - sample.change_score / usual_change, "The change is faint for this category"))
    if sample.mask_area and usual_area:
        oddness = math.log(sample.mask_area / usual_area, _ODD_AREA)
        size = "large" if oddness > 0 else "small"
        signs.append(Doubt(min(abs(oddness), 1), f"The mask is {size} for this defect type"))
    return max(signs)


def _of_reject(outcome: Outcome) -> Doubt:
    if not (outcome.edit or outcome.mask):
        return Doubt(0)  # Nothing can bring it back.
    if outcome.reason is Reason.NO_DEFECT and (score := outcome.sample.region_score) is not None:
        return Doubt(max(0.2, 0.8 * score / PASS), "Fails the close-up narrowly")
    margin = outcome.sample.clip_margin
    if outcome.reason in _CLIP_REASONS and margin is not None:
        # A wrong label in the dataset costs more than a good sample left out of it.
        return Doubt(0.8 * _near_zero(margin), "Fails CLIP narrowly")
    return Doubt(0.2 if outcome.mask else 0.1)
