"""Whether the photo has the usual amount of each part, wherever and however the parts lie."""

from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from mirage_ds.detector.checks.base import Check, Finding, Lesson, Origin, View, Voice
from mirage_ds.detector.checks.wholes import DARK, Clusters, Parts, owners_of, spread_over
from mirage_ds.detector.framing import CELLS, PATCH

_SHRINKAGE = 0.1
_LEAST = 0.025
"""A size varies by at least this share. With less, rounding to bfloat16 flags good photos."""
_EXAMPLES = 12_000
_BLUR = 0.25
"""Tones that differ by less than about this share are one."""


class Amounts(Check):
    """The Mahalanobis distance of the sizes of clusters: of parts, and of tones, which measure finer."""

    voices = (Voice("amounts", handicap=3.0, least_spread=0.05),)
    parts: Parts
    tones: Clusters
    mean: Tensor
    precision: Tensor
    _sizes: Tensor
    _owners: Tensor

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        cells = torch.cat([_tones(seen.view.on(lesson.device)) for seen in lesson.good[:16]])
        tones = Clusters.fit(cells[:: len(cells) // _EXAMPLES | 1], lesson.rng, _BLUR)
        fields = {"parts": Parts.fit(lesson), "tones": tones}
        sizes = torch.cat(
            [_sizes(cls(**fields)._members(seen.view.on(lesson.device))) for seen in lesson.harmless]
        )
        mean, precision = _gaussian(sizes)
        return cls(**fields, mean=mean, precision=precision, _sizes=sizes, _owners=owners_of(lesson))

    def forward(self, view: View, origin: Origin | None = None) -> Finding:
        mean, precision = self.mean, self.precision
        if origin:
            mean, precision = _gaussian(self._sizes[self._owners != origin.part])
        members = self._members(view)
        odd = _sizes(members) - mean
        shares = odd @ precision * odd
        score = (shares.sum(1).abs() + 1).log() / 2
        # The heat lies on the parts of which there is too much or too little.
        heat = spread_over(members, shares.relu())
        heat = score * heat / (heat.amax(0, keepdim=True) + 1e-6)
        return Finding(score, heat.reshape(1, 1, *view.parts.shape[:2]))

    def _members(self, view: View) -> Tensor:
        rows, columns = view.parts.shape[:2]
        tones = self.tones(_tones(view)).reshape(1, rows * CELLS, columns * CELLS, -1).permute(0, 3, 1, 2)
        return torch.cat(
            [self.parts(view), functional.avg_pool2d(tones, CELLS).reshape(-1, rows * columns).T], 1
        )


def _tones(view: View) -> Tensor:
    """Cells x 3: the logarithms of red, green and blue, whatever the photo's brightness."""
    levels = (functional.avg_pool2d(view.pixels, PATCH // CELLS) + DARK).log().reshape(3, -1).T
    return levels - levels.flatten().mean(0, keepdim=True)


def _sizes(members: Tensor) -> Tensor:
    """1 x clusters. The root of a count varies about as much for a small part as for a large one."""
    return (members.sum(0, keepdim=True) + 1).sqrt()


def _gaussian(sizes: Tensor) -> tuple[Tensor, Tensor]:
    covariance = sizes.T.cov(correction=0).cpu()
    variances, least = covariance.diag(), (_LEAST * sizes.mean(0).cpu()).square()
    steadied = covariance + torch.diag(_SHRINKAGE * (variances + variances.mean() / 10) + least)
    return sizes.mean(0), torch.linalg.inv(steadied).to(sizes)
