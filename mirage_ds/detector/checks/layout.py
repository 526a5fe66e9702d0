"""Whether everything is in its usual place, and in a combination that good parts have."""

import math
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from mirage_ds.detector.algebra import hottest, log_lengths, principal_axes, whitenings
from mirage_ds.detector.checks.base import FOLDS, Check, Finding, Fitted, Lesson, Origin, View, Voice
from mirage_ds.detector.checks.wholes import Projection, hues, owners_of, some_parts

_PLACES = 32 * 32
"""A tiled photo's patches are pooled to about this many."""
_SHRINKAGE = 0.1
_PARDON = 0.7
"""The share of a place's usual surprise that is forgiven there."""
_TOP_PLACES = 8
_COLOUR = 0.3
"""The weight of a place's hue, at which a few per cent of it are lost in the features' noise."""


class Blend(Fitted):
    """Gives what is left of a description after the blend of good photos that explains it best."""

    mean: Tensor
    basis: Tensor
    """Orthogonal rows, as float16. One along which the good photos vary little is shorter than 1."""
    _folds: list["Blend"]

    @classmethod
    def fit(cls, rows: Tensor, folds: Tensor) -> tuple[Self, Tensor]:
        """Also returns what is left of each row, by a blend that lacks its fold."""
        blend, left = cls._of(rows), torch.empty_like(rows)
        blend._folds = [cls._of(rows[folds != fold]) for fold in range(FOLDS)]
        for fold, without in enumerate(blend._folds):
            left[folds == fold] = without(rows[folds == fold])
        return blend, left

    @classmethod
    def _of(cls, rows: Tensor) -> Self:
        """Ridge regression on the rows."""
        mean = rows.mean(0)
        spread, axes = principal_axes((rows - mean).T)
        lengths = ((spread + _SHRINKAGE * spread.mean()) * rows.shape[1]).sqrt()
        return cls(mean=mean, basis=((axes / lengths).T @ (rows - mean)).half())

    def forward(self, rows: Tensor, origin: Origin | None = None) -> Tensor:
        if origin:
            return self._folds[origin.fold](rows)
        rows, basis = rows - self.mean, self.basis.float()
        return rows - functional.linear(rows, basis) @ basis


class Layout(Check):
    """Explains the whole photo as one blend of good photos. What is left over is out of place."""

    projection: Projection
    blend: Blend
    whitening: Tensor
    usual: Tensor
    _forgiven: Tensor
    """For each harmless photo, what `usual` is the mean of."""
    _owners: Tensor

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        projection = Projection.fit(some_parts(lesson))
        maps = torch.stack([_places(seen.view.on(lesson.device), projection) for seen in lesson.harmless])
        blend, left = Blend.fit(maps.flatten(1), torch.tensor([seen.origin.fold for seen in lesson.harmless]))
        good, left = maps[: len(lesson.good)], left.reshape(maps.shape)
        whitening = whitenings([left.flatten(0, 2)])[0]
        forgiven = _PARDON * log_lengths(left @ whitening)
        # From 0 to 1: how little a place says about what lies there, as on textures and loose parts.
        loose = float(good.var(0).mean() / good.flatten(0, 2).var(0).mean().clamp(min=1e-9))
        voices = (Voice("layout", handicap=0.5 + 2 * loose, least_spread=0.15, share=0.1),)
        return cls(
            projection=projection,
            blend=blend,
            whitening=whitening,
            usual=forgiven.mean(0),
            voices=voices,
            _forgiven=forgiven,
            _owners=owners_of(lesson),
        )

    def forward(self, view: View, origin: Origin | None = None) -> Finding:
        places = _places(view, self.projection)
        left = self.blend(places.reshape(1, -1), origin).reshape(places.shape)
        usual = self._forgiven[self._owners != origin.part].mean(0) if origin else self.usual
        heat = (log_lengths(left @ self.whitening) - usual)[None, None]
        return Finding(hottest(heat, _TOP_PLACES), heat)


def _places(view: View, projection: Projection) -> Tensor:
    """Rows x columns x features. A place is pooled with its neighbours, so small shifts matter little."""
    planes = torch.cat([projection(view.parts).permute(2, 0, 1)[None], _COLOUR * hues(view)], 1)
    step = max(1, round(math.sqrt(math.prod(view.parts.shape[:2]) / _PLACES)))
    pooled = functional.avg_pool2d(planes, 2 * step + 1, step, step, count_include_pad=False)
    return pooled[0].permute(1, 2, 0)
