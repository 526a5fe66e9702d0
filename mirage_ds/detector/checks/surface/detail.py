"""The fine detail that patches are too coarse for: edges, spots and grain, for every 4 pixels."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from mirage_ds.detector.algebra import principal_axes
from mirage_ds.detector.checks.base import Fitted
from mirage_ds.masks.backbones.dino import normalised
from mirage_ds.masks.backbones.inference import convolve

DETAILS, _GRAIN = 16, 4
"""Channels of a cell, and how many of them are grain."""
_FILTERS, _SIDE = 16, 6
_EXAMPLES = 20_000


class Detail(Fitted):
    """One layer of filters that is learnt from the good photos, reduced to what varies most."""

    filters: Tensor
    offsets: Tensor
    mixing: Tensor
    centring: Tensor

    @classmethod
    def fit(cls, photos: Sequence[Tensor]) -> Self:
        """The filters are the main components of small squares of the photos, each with both signs."""
        pictures = [normalised(photo) for photo in photos]
        squares = _some([functional.unfold(picture, _SIDE, stride=_SIDE + 1) for picture in pictures])
        mean = squares.mean(0)
        axes = _evened(squares - mean, _FILTERS)
        axes = torch.cat([axes, -axes], 1)
        filters, offsets = axes.T.reshape(-1, 3, _SIDE, _SIDE).contiguous(), -mean @ axes
        cells = _some([_responses(picture, filters, offsets).flatten(2) for picture in pictures])
        mean = cells.mean(0)
        grain = torch.eye(_GRAIN).to(cells) / cells[:, -_GRAIN:].std().clamp(min=0.02)
        axes = torch.block_diag(_evened((cells - mean)[:, :-_GRAIN], DETAILS - _GRAIN), grain)
        mixing = axes.T[..., None, None].contiguous()
        return cls(filters=filters, offsets=offsets, mixing=mixing, centring=-mean @ axes)

    def forward(self, pixels: Tensor) -> Tensor:
        """1 x DETAILS x rows x columns of cells."""
        return convolve(
            _responses(normalised(pixels), self.filters, self.offsets), self.mixing, self.centring
        )


def _some(maps: Sequence[Tensor]) -> Tensor:
    """About _EXAMPLES rows, from maps of 1 x channels x places."""
    step = len(maps) * maps[0].shape[2] // _EXAMPLES | 1
    return torch.cat([each[0, :, ::step].T for each in maps])


def _evened(rows: Tensor, count: int) -> Tensor:
    """The main axes, halfway to equal variance. The floor keeps a blank product from amplifying nothing."""
    spread, axes = principal_axes(rows)
    spread = spread[:count].clamp(min=1e-3)
    return axes[:, :count] / (spread * spread.mean()) ** 0.25


def _responses(picture: Tensor, filters: Tensor, offsets: Tensor) -> Tensor:
    """The filters' strongest answers in each cell, then how much lighter its points are than their area."""
    picture = picture.contiguous(memory_format=torch.channels_last)
    answers = convolve(picture, filters, offsets, stride=2, padding=_SIDE // 2 - 1)
    points = functional.avg_pool2d(picture.mean(1, keepdim=True), 2)
    around = functional.pad(points, [2] * 4, mode="replicate")
    grain = points - convolve(around, points.new_full((1, 1, 5, 5), 1 / 25), None)
    return torch.cat([functional.max_pool2d(answers, 2).relu(), functional.pixel_unshuffle(grain, 2)], 1)
