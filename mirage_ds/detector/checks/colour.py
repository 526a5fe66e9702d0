"""Whether the parts have colours that some good photo has together. The backbone hardly notices colour."""

from typing import Self

import torch
from torch import Tensor

from mirage_ds.detector.checks.base import Check, Finding, Lesson, Origin, View, Voice
from mirage_ds.detector.checks.wholes import Parts, hues, owners_of, spread_over

_SMALL = 2.0
"""Patches. A part that is smaller in either photo says little about colour."""
_LEAST = 0.02
"""A difference in the ratios of red, green and blue that is always harmless."""


class Colour(Check):
    voices = (Voice("colour", handicap=1.0, least_spread=0.5),)
    parts: Parts
    colours: Tensor
    """Good photos x 3 x clusters."""
    presence: Tensor
    spread: Tensor
    _owners: Tensor

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        parts, photos = Parts.fit(lesson), lesson.harmless
        views = (seen.view.on(lesson.device) for seen in photos)
        measured = [_measure(view, parts(view)) for view in views]
        colours, presence = map(torch.stack, zip(*measured, strict=True))
        unit = torch.ones_like(presence[0])
        check = cls(parts=parts, colours=colours, presence=presence, _owners=owners_of(lesson), spread=unit)
        usual = torch.cat([check._odd(*own, seen.origin) for own, seen in zip(measured, photos, strict=True)])
        check.spread = (usual.quantile(0.75, 0) + _LEAST**2).sqrt()
        return check

    def forward(self, view: View, origin: Origin | None = None) -> Finding:
        members = self.parts(view)
        odd = self._odd(*_measure(view, members), origin).sqrt()
        heat = spread_over(members, odd)
        return Finding(heat.topk(2).values.mean(0, keepdim=True), heat.reshape(1, 1, *view.parts.shape[:2]))

    def _odd(self, colours: Tensor, presence: Tensor, origin: Origin | None) -> Tensor:
        """1 x clusters: the squared difference from the good photo whose colours are nearest."""
        odd = (self.colours - colours).square().sum(1) * self.presence * presence / self.spread.square()
        total = odd.sum(1) / ((self.presence * presence).sum(1) + 1e-6)
        if origin:
            total[self._owners == origin.part] = torch.inf
        return torch.embedding(odd, total.argmin(0, keepdim=True))


def _measure(view: View, members: Tensor) -> tuple[Tensor, Tensor]:
    """Each cluster's colour, whatever the brightness, and how far it is present."""
    sizes = members.sum(0)
    return hues(view).reshape(3, -1) @ members / (sizes + 1e-3), sizes / (sizes + _SMALL)
