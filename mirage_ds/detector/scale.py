"""One scale for the scores of all checks, and one heatmap from all of theirs."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor

from mirage_ds.detector.checks.base import Fitted, Voice
from mirage_ds.detector.regions import SOFTNESS
from mirage_ds.detector.threshold import room_above

_NINTH_DECILE = 1.2816
"""Of a normal distribution."""
_HIGHEST = 2.0
"""Where the highest good score of a check that is held back may lie: about at the default threshold."""
_NUDGES = 0.75
"""The share of the nudged copies that must lie below that too."""
_GUIDANCE, _DETAIL, _RISE = 2.0, 3.0, 0.2


class Scale(Fitted):
    """On it a typical good photo has 0, and one in ten has more than 1.28."""

    level: Tensor
    spread: Tensor
    room: Tensor
    """By how much the samples have raised each check's level, in spreads."""
    shares: Tensor

    @classmethod
    def fit(cls, good: Tensor, nudged: Tensor, samples: Tensor, voices: Sequence[Voice]) -> Self:
        """Each is photos x checks. The first check leads.

        One that is `held_back` flags almost no good photo, so it costs nothing on a product where it is mere
        noise. A fault of the kind that it is there for lies far beyond that.
        """
        median, high, highest = good.quantile(good.new_tensor([0.5, 0.9, 0.995]), 0)
        handicaps, least, held_back, shares = torch.tensor([voice[1:] for voice in voices]).T
        spread = torch.maximum((high - median) / _NINTH_DECILE, least)
        harmless = torch.maximum(highest, nudged.quantile(_NUDGES, 0)) - _HIGHEST * spread
        level = median + handicaps * spread
        level[0], shares[0] = median[0], 1
        level = torch.where(held_back > 0, torch.maximum(level, harmless), level)
        # The samples train the first check, and say nothing about how far out a fault of the whole part lies.
        room = (1 - held_back) / 2
        room[0] = 1
        room *= room_above(*(((each[:, 0] - level[0]) / spread[0]).numpy() for each in (good, samples)))
        return cls(level=level + room * spread, spread=spread, room=room, shares=shares.clone())

    def forward(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Each check's calibrated score, and the photo's: that of the worst check."""
        scaled = (scores - self.level) / self.spread
        return scaled, scaled.amax(-1, keepdim=True)

    def heatmap(self, heats: Tensor, scaled: Tensor, threshold: Tensor) -> Tensor:
        """From 1 x checks x rows x columns, to 1 x 1 x rows x columns.

        The first check draws the finest outlines. If a photo is flagged, and they show nothing where the
        check that decided has its heat, they are raised there, just past the threshold.
        """
        heats = (heats - self.level[:, None, None]) / self.spread[:, None, None]
        fine = (heats * self.shares[:, None, None]).sum(1, keepdim=True)
        score = scaled.amax(0, keepdim=True)
        guide = (heats * torch.where(scaled < score, 0.0, _GUIDANCE)[:, None, None]).sum(1, keepdim=True)
        guided = (fine - threshold).clamp(-_DETAIL, 0.0) + guide - _peak(guide)
        raised = torch.maximum(fine, guided - _peak(guided) + threshold + _RISE * (score - threshold))
        shown = _peak(fine + (guide - _peak(guide)) / _GUIDANCE)
        heat = torch.where(torch.minimum(score - threshold, threshold - shown) > 0, raised, fine)
        # Softsign keeps all heat in order and, unlike a sigmoid, leaves 16 bits enough for both ends.
        return 0.5 + 0.5 * torch.nn.functional.softsign((heat - threshold) / SOFTNESS)


def _peak(heat: Tensor) -> Tensor:
    return heat.flatten().amax(0, keepdim=True)
