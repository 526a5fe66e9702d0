"""Stops a paid run whose early replies are mostly rejected, before the budget is gone."""

import math
from collections import Counter

from mirage_ds.errors import MirageError
from mirage_ds.store.workspace import Outcome
from mirage_ds.types import Reason

FEWEST, EARLY = 10, 100
_CLIP = "CLIP does not see the defect: try --clip-rule lenient or off, which reuses the replies."
_ADVICE = {
    Reason.BLOCKED: "The provider's filter refuses these photos or defects: reword the catalogue.",
    Reason.NO_IMAGE: "The model answers without an image: check --editor and --prompt.",
    Reason.UNALIGNED: "The model redraws the scene instead of editing it: try another --editor or --prompt.",
    Reason.UNCHANGED: "No change was found: describe bolder defects, or lower --threshold.",
    Reason.NO_DEFECT: "The filter sees no defect: describe bolder ones, or try --clip-rule off.",
    Reason.TOO_LARGE: "The changes are too large: raise --max-area or --threshold.",
    Reason.TOO_SMALL: "The changes are too small: lower --min-area.",
    Reason.OFF_PRODUCT: "The edits miss the product. If work/sheets shows it wrongly, give --roi.",
    Reason.OUTSIDE_ROI: "The defects fall outside --roi: widen it, or name the place in the catalogue.",
}


class EarlyStop:
    """Watches the replies that this run buys."""

    def __init__(self, concurrency: int, *, lenient: bool) -> None:
        self._start, self._lenient = 2 * concurrency, lenient
        self._waiting: set[str] = set()
        self._passed = 0
        self._rejects: Counter[Reason] = Counter()

    def has_room(self) -> bool:
        """Buying may run ahead of masking only as far as kept samples have earned."""
        return self._lenient or len(self._waiting) < self._start + 8 * self._passed

    def admit(self, sample_id: str) -> None:
        self._waiting.add(sample_id)

    def forget(self, sample_id: str) -> None:
        self._waiting.discard(sample_id)

    def judge(self, outcome: Outcome) -> MirageError | None:
        """The reason to stop, once rejects exceed one half by more than chance explains."""
        if outcome.sample.id not in self._waiting:
            return None
        self.forget(outcome.sample.id)
        if not outcome.reason:
            self._passed += 1
            return None
        self._rejects[outcome.reason] += 1
        rejected = self._rejects.total()
        seen = rejected + self._passed
        if self._lenient or not FEWEST <= seen <= EARLY or rejected <= seen / 2 + 0.75 * math.sqrt(seen):
            return None
        ranked = self._rejects.most_common()
        reasons = ", ".join(f"{count} {reason.value}" for reason, count in ranked)
        return MirageError(
            f"Stopped: {rejected} of the first {seen} replies were rejected ({reasons}). "
            f"{_ADVICE.get(ranked[0][0], _CLIP)} `mirage-ds review` shows them; --keep-going buys on."
        )
