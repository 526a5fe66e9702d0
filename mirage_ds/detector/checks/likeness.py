"""Whether a photo as a whole is like the good ones.

Patches cannot tell: every patch of an empty conveyor has a match in the background of a good photo.
"""

from typing import Self

import torch
from torch import Tensor

from mirage_ds.detector.checks.base import Check, Finding, Lesson, Origin, View

_TOLERANCE = 5.0
"""Times the squared distance within which nine in ten good photos have a neighbour."""
_LEAST = 0.02
"""For very uniform products. A broken part lies nearer than this, and an empty fixture far beyond it."""


class Likeness(Check):
    """Above a score of 1, the photo is unlike the product, whatever the threshold."""

    name = "likeness"
    looks: Tensor
    """Each good photo's mean patch."""
    limit: Tensor

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        looks = torch.stack([seen.view.patches.float().mean((0, 1)) for seen in lesson.good])
        unscaled = cls(looks=looks, limit=torch.tensor(1.0))
        distances = torch.tensor([unscaled.held_out(seen, "cpu") for seen in lesson.good])
        return cls(looks=looks, limit=(_TOLERANCE * distances.quantile(0.9)).clamp(min=_LEAST))

    def forward(self, view: View, origin: Origin | None = None) -> Finding:
        distances = (self.looks - view.patches.mean((0, 1))).square().sum(1)
        if origin:
            distances[origin.twins] = torch.inf
        return Finding(distances.amin(0, keepdim=True) / self.limit)
