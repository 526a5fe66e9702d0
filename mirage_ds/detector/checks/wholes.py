"""What the checks of the whole part share: the product's parts and their hues."""

from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mirage_ds.detector.algebra import principal_axes
from mirage_ds.detector.checks.base import Fitted, Lesson, View
from mirage_ds.detector.framing import PATCH

_WIDTH = 48
_EXAMPLES = 12_000
_CLUSTERINGS = (4, 8, 16, 32)
"""One clustering splits the product by chance. Several together find small parts and large ones."""
DARK = 16.0
"""Levels that are added before a ratio is taken, since the colour of a dark pixel is mostly noise."""


def hues(view: View) -> Tensor:
    """1 x 3 x rows x columns: each patch's ratios of red, green and blue, as logarithms."""
    levels = (functional.avg_pool2d(view.pixels, PATCH) + DARK).log()
    return levels - levels.mean(1, keepdim=True)


def owners_of(lesson: Lesson) -> Tensor:
    return torch.tensor([seen.origin.part for seen in lesson.harmless], device=lesson.device)


def some_parts(lesson: Lesson) -> Tensor:
    """Rows of `View.parts`, from all good photos alike."""
    rows = [seen.view.parts.flatten(0, 1) for seen in lesson.good]
    drawn = [each[lesson.rng.permutation(len(each))[: _EXAMPLES // len(rows)]] for each in rows]
    return torch.cat(drawn).to(lesson.device).float()


class Projection(Fitted):
    """To the components that vary most in this product."""

    mean: Tensor
    axes: Tensor

    @classmethod
    def fit(cls, rows: Tensor) -> Self:
        mean = rows.mean(0)
        return cls(mean=mean, axes=principal_axes(rows - mean)[1][:, :_WIDTH].contiguous())

    def forward(self, parts: Tensor) -> Tensor:
        return (parts - self.mean) @ self.axes


class Clusters(Fitted):
    """Soft k-means, once for each of `_CLUSTERINGS`."""

    weights: Tensor
    offsets: Tensor

    @classmethod
    def fit(cls, rows: Tensor, rng: np.random.Generator, blur: float) -> Self:
        """Their borders are as soft as they are wide, and never sharper than `blur`."""
        weights, offsets = [], []
        for count in _CLUSTERINGS:
            centres = rows[rng.integers(len(rows), size=1)]
            while len(centres) < count:  # Drawn from afar, so that a small part gets one too.
                odds = torch.cdist(rows, centres).amin(1).square().cpu().double().numpy() + 1e-12
                centres = torch.cat([centres, rows[rng.choice(len(rows), len(centres), p=odds / odds.sum())]])
            for _ in range(12):
                distances, nearest = torch.cdist(rows, centres).min(1)
                members = functional.one_hot(nearest, count).T.float()
                centres = (members @ rows + centres) / (members.sum(1, keepdim=True) + 1)
            softness = distances.square().mean() + blur**2
            weights.append(2 * centres.T / softness)
            offsets.append(-centres.square().sum(1) / softness)
        return cls(weights=torch.cat(weights, 1), offsets=torch.cat(offsets))

    def forward(self, rows: Tensor) -> Tensor:
        """Rows x clusters: how far each belongs to each."""
        nearness = rows @ self.weights + self.offsets
        return torch.cat([each.softmax(1) for each in nearness.split(list(_CLUSTERINGS), 1)], 1)


class Parts(Fitted):
    """Clusters of the backbone's last layer, which follow labels, caps, heads, leads and the like."""

    projection: Projection
    clusters: Clusters

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        projection = Projection.fit(rows := some_parts(lesson))
        return cls(projection=projection, clusters=Clusters.fit(projection(rows), lesson.rng, 0.01))

    def forward(self, view: View) -> Tensor:
        """Patches x clusters."""
        return self.clusters(self.projection(view.parts.flatten(0, 1)))


def spread_over(members: Tensor, values: Tensor) -> Tensor:
    """For each patch, the mean value of its clusters."""
    return (members * values).sum(1) / members.sum(1)
