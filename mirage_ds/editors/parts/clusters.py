"""Where a photo has the things that the good photos have in common, roughly outlined."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from mirage_ds.arrays import Floats
from mirage_ds.editors.parts import describing
from mirage_ds.morphology import border, filled, pieces
from mirage_ds.types import Mask, Pixels

_CLUSTERINGS = (3, 5, 8, 12, 17, 24)
"""One clustering splits the product by chance. Several together find large parts and small ones."""
_WIDTH = 32
_MARGIN = 0.12


@dataclass(frozen=True)
class Glimpse:
    """The patches of the window around a photo's product."""

    product: Mask
    """At a small size, which `window` and all that is found share."""
    window: tuple[slice, slice]
    patches: Floats

    @classmethod
    def of(cls, photo: Pixels, product: Mask) -> Self:
        x, y, width, height = cv2.boundingRect(product.view(np.uint8))
        margin = round(_MARGIN * max(width, height))
        small, large = (
            tuple(
                slice(int(max(0, start - margin) * zoom), int(np.ceil((start + length + margin) * zoom)))
                for start, length, zoom in zip((y, x), (height, width), zooms, strict=True)
            )
            for zooms in ((1, 1), np.divide(photo.shape[:2], product.shape))
        )
        return cls(product, (small[0], small[1]), describing.describe(photo[large]))

    @property
    def patch(self) -> float:
        """The side of one."""
        return len(self.product[self.window]) / len(self.patches)


@dataclass(frozen=True)
class Clusters:
    """k-means, once for each of `_CLUSTERINGS`. The clusters of all are numbered in one row."""

    weights: Floats
    offsets: Floats

    @classmethod
    def fit(cls, glimpses: Sequence[Glimpse]) -> Self:
        rows = np.concatenate([each.patches.reshape(-1, each.patches.shape[2]) for each in glimpses])
        mean = rows.mean(axis=0)
        axes = np.linalg.eigh(cv2.mulTransposed(rows - mean, True))[1][:, -_WIDTH:]
        reduced, stop = (rows - mean) @ axes, (cv2.TERM_CRITERIA_MAX_ITER, 15, 0)
        cv2.setRNGSeed(0)
        centres = np.concatenate(
            [cv2.kmeans(reduced, count, None, stop, 2, cv2.KMEANS_PP_CENTERS)[2] for count in _CLUSTERINGS]
        )
        weights = 2 * axes @ centres.T
        return cls(weights, -mean @ weights - np.square(centres).sum(axis=1))

    def spots(self, glimpse: Glimpse) -> list[list[Mask]]:
        """For each cluster, its separate places: none if it reaches the window's edge, as ground does."""
        found, shape = [], glimpse.product[glimpse.window].shape
        nearness = cv2.resize(
            glimpse.patches @ self.weights + self.offsets, shape[::-1], interpolation=cv2.INTER_CUBIC
        )
        for clustering in np.split(nearness, np.cumsum(_CLUSTERINGS)[:-1], axis=2):
            nearest = clustering.argmax(axis=2)
            found += [_apart(nearest == number, glimpse) for number in range(clustering.shape[2])]
        return found


def _apart(members: Mask, glimpse: Glimpse) -> list[Mask]:
    labels, areas = pieces(members)
    spots = [labels == n for n in np.flatnonzero(areas > max(0.25 * areas.max(), 0.5 * glimpse.patch**2))]
    if any(spot[border(spot.shape)].any() for spot in spots):
        return []
    wholes = np.zeros((len(spots), *glimpse.product.shape), bool)
    for whole, spot in zip(wholes, spots, strict=True):
        whole[glimpse.window] = filled(spot)
    return list(wholes)
