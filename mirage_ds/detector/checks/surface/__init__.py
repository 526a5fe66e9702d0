"""Whether each patch looks like a good one, weighed by heads that the defect samples have trained."""

from itertools import combinations
from typing import Self

import torch
from torch import Tensor

from mirage_ds.detector.algebra import hottest
from mirage_ds.detector.checks.base import FOLDS, Check, Finding, Lesson, Origin, Seen, View, Voice
from mirage_ds.detector.checks.surface import teaching
from mirage_ds.detector.checks.surface.bank import Bank
from mirage_ds.detector.checks.surface.detail import Detail
from mirage_ds.detector.checks.surface.heads import GAIN, OFFSET, SIGNED, UNSIGNED, Heads, enlarged
from mirage_ds.detector.checks.surface.teaching import Maps
from mirage_ds.detector.checks.surface.variation import Variation
from mirage_ds.detector.framing import POINTS
from mirage_ds.runtime import one_thread_each

UNSEEN = list(combinations(range(FOLDS), 2))
"""For each head, the folds that it does not train on.

The shipped model averages all heads, and a photo of the dataset is scored by the half that never saw it. A
single head would be noisier than the average, and would set the threshold too high.
"""
_TRUST = 1.5
"""Further weight on the surprise, in the trained model."""
_TOP_POINTS = 8, 32
"""A score is the mean of the hottest points: an eighth of a patch with the heads, and half without."""
DEFECTS = Voice("defects", least_spread=2.0, held_back=False)
SURFACE = Voice("surface", handicap=0.75, least_spread=0.1, held_back=False)


class Surface(Check):
    """It gives the plain surprise as a score of its own, so the heads cannot explain any evidence away."""

    bank: Bank
    variation: Variation
    detail: Detail
    heads: Heads | None
    _maps: dict[Seen, Maps]
    """Those of the lesson, which need no second search to be scored."""

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        bank = Bank.fit(lesson.harmless, lesson.rng, lesson.device)
        detail = Detail.fit([seen.view.pixels.to(lesson.device) for seen in lesson.good[:8]])
        check = cls(bank=bank, variation=Variation.fit(bank, lesson), detail=detail, heads=None, _maps={})

        def keep(seen: Seen) -> None:
            found = check._evidence(seen.view.on(lesson.device), seen.origin)
            evidence, cells = (maps[0].permute(1, 2, 0).half().contiguous().cpu() for maps in found)
            source = check._maps[seen.source].cut(seen.window) if seen.source else None
            check._maps[seen] = Maps(evidence, cells, seen.mask, source)

        for photos in (lesson.harmless + lesson.strained, lesson.samples):
            one_thread_each(keep, photos)
        check.heads = _train(check._maps, lesson)
        check.voices = (DEFECTS, SURFACE) if check.heads else (SURFACE,)
        return check

    def forward(self, view: View, origin: Origin | None = None) -> Finding:
        return self._weigh(*self._evidence(view, origin), origin)

    def held_out(self, seen: Seen, device: str) -> list[float]:
        if not (kept := self._maps.get(seen)):
            return super().held_out(seen, device)
        maps = (each.to(device).float()[None].permute(0, 3, 1, 2) for each in (kept.evidence, kept.cells))
        return list(self._weigh(next(maps), next(maps), seen.origin).scores.tolist())

    def _evidence(self, view: View, origin: Origin | None) -> tuple[Tensor, Tensor]:
        """What the heads are told about each patch, its surprise first, and about each cell."""
        patches = view.patches.flatten(0, 1)
        residuals, neighbours = self.bank(patches, [origin.part] if origin else ())
        surprise, usual, whitened = self.variation(residuals, neighbours, origin)
        kinds = (patches - residuals - self.bank.mean) @ self.bank.to_kinds
        # Damped, since a head would otherwise learn the samples' look before it learns from distances.
        columns = [surprise, usual, 0.4 * whitened[:, :SIGNED], whitened[:, :UNSIGNED].abs(), kinds]
        evidence = torch.cat(columns, 1).reshape(1, *view.patches.shape[:2], -1).permute(0, 3, 1, 2)
        return evidence, self.detail(view.pixels)

    def _weigh(self, evidence: Tensor, cells: Tensor, origin: Origin | None) -> Finding:
        plain = enlarged((GAIN + _TRUST) * (evidence[:, :1] - OFFSET), POINTS)
        if not self.heads:
            return Finding(hottest(plain, _TOP_POINTS[1]), plain)
        corrections = self.heads(evidence, cells)
        if origin:
            corrections = corrections[:, [origin.fold in unseen for unseen in UNSEEN]]
        heats = [plain + corrections.mean(1, keepdim=True), plain]
        return Finding(torch.cat(list(map(hottest, heats, _TOP_POINTS))), torch.cat(heats, 1))


def _train(maps: dict[Seen, Maps], lesson: Lesson) -> Heads | None:
    """None if the samples come from too few photos."""
    # A real defect has no good photo behind it, so it is no leak for the threshold.
    shares = [
        [[maps[it] for it in part if it.real or it.origin.fold not in unseen] for unseen in UNSEEN]
        for part in (lesson.samples, lesson.harmless + lesson.strained)
    ]
    if not all(map(all, shares)):
        return None
    task = lesson.bars.add_task(f"{lesson.category}: training", total=len(UNSEEN) * teaching.STEPS)
    seeds = lesson.rng.integers(2**31, size=len(UNSEEN)).tolist()

    def train(number: int) -> Heads:
        defective, good = (share[number] for share in shares)
        return teaching.train_head(
            defective, good, seeds[number], lesson.device, lambda: lesson.bars.advance(task)
        )

    return Heads.joined(one_thread_each(train, range(len(UNSEEN))))
