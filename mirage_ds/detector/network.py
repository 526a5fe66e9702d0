"""The whole model, from a photo to a verdict."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from mirage_ds.detector.checks import CHECKS
from mirage_ds.detector.checks.base import Check, Fitted, View
from mirage_ds.detector.checks.likeness import Likeness
from mirage_ds.detector.framing import PATCH, POINTS, Framing, scaled

Describe = Callable[[Tensor], Tensor]
"""The backbone, or whatever runs it: from tiles to their patches."""
_SOFTNESS = 8.0
"""Heat this far above the threshold is 0.75 in the heatmap."""
_UNLIKE = 1000.0
"""Added to the score of a photo that is unlike the product, so that the score alone gives the verdict."""


def look(pixels: Tensor, framing: Framing, describe: Describe) -> View:
    """At a photo of the model's size, tile by tile."""
    windows = (scaled(window, PATCH) for window in framing.windows)
    patches = describe(torch.cat([pixels[..., rows, columns] for rows, columns in windows]))
    if len(patches) == 1:
        return View(pixels, patches[0])
    whole = patches.unflatten(0, framing.count).transpose(1, 2).flatten(2, 3).flatten(0, 1)
    for axis in (0, 1):
        whole = whole.index_select(axis, torch.tensor(framing.seams(axis), device=whole.device))
    return View(pixels, whole)


class Scale(Fitted):
    """Puts the scores of all checks on one scale, on which a typical good photo has 0 and a spread of 1."""

    level: Tensor
    spread: Tensor

    @classmethod
    def fit(cls, scores: Tensor) -> Self:
        """From good photos x checks. Quartiles do not move for a few defects among them."""
        low, level, high = scores.quantile(scores.new_tensor([0.25, 0.5, 0.75]), 0)
        return cls(level=level, spread=((high - low) / 1.349).clamp(min=1e-3))

    def forward(self, scores: Tensor) -> tuple[Tensor, Tensor]:
        """Each check's calibrated score, and the photo's: that of the worst check."""
        scaled = (scores - self.level) / self.spread
        return scaled, scaled.amax(-1, keepdim=True)


class Network(nn.Module):
    """All that was fitted for one product."""

    def __init__(self, checks: Sequence[Check], likeness: Likeness, scale: Scale) -> None:
        super().__init__()
        self.checks = nn.ModuleDict({check.name: check for check in checks})
        self.likeness, self.scale = likeness, scale

    @classmethod
    def restore(cls, tensors: Mapping[str, Tensor], names: Sequence[str]) -> Self:
        kinds = {kind.name: kind for kind in CHECKS}
        checks = [kinds[name].restore(tensors, f"checks.{name}.") for name in names]
        return cls(checks, Likeness.restore(tensors, "likeness."), Scale.restore(tensors, "scale."))

    def forward(self, view: View, threshold: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The score, whether the photo is unlike the product, the heatmap, and each check's score."""
        findings = [check(view) for check in self.checks.values()]
        scores, score = self.scale(torch.cat([finding.score for finding in findings]))
        points = [POINTS * length for length in view.patches.shape[:2]]
        heats = [functional.interpolate(finding.heat, points, mode="bilinear") for finding in findings]
        heat = self.scale(torch.cat(heats, 1).permute(0, 2, 3, 1))[1].reshape(1, 1, *points)
        strangeness = self.likeness(view).score
        unlike = strangeness > 1
        # Taking the largest of some numbers can drop one that is not a number. A sum cannot.
        total = sum(
            (each.flatten().sum(0, keepdim=True) for each in (view.patches, *heats, scores)), strangeness
        )
        score = torch.where(total.abs() < 1e30, torch.where(unlike, score + _UNLIKE, score), torch.inf)
        # Softsign keeps all heat in order and, unlike a sigmoid, leaves 16 bits enough for both ends.
        return score, unlike, 0.5 + 0.5 * functional.softsign((heat - threshold) / _SOFTNESS), scores
