"""The places on a product where a kind of defect happens."""

from enum import Enum
from functools import cached_property

import cv2
import numpy as np

from mirage_ds.arrays import blur
from mirage_ds.morphology import border, count_in, depth_in, pieces
from mirage_ds.types import Mask, Pixels


class Site(Enum):
    """Each value names the site in a message."""

    SURFACE = "surface"
    DETAIL = "patterned surface"
    END = "edge"
    """The outline or, where the product fills the frame, the frame's border."""
    OUTLINE = "outline"
    RIM = "rim"
    """A long, clear edge within the product."""
    LIMB = "protruding part"
    THIN = "thin section"
    """The middle of a spoke, a tooth or a tip."""
    PART = "separate part"
    """All of a part that the frame does not cut."""


class Sites:
    """All maps have the size of `small`."""

    def __init__(self, small: Pixels, product: Mask) -> None:
        self.small, self.product, self.depth = small, product, depth_in(product)

    def weights(self, site: Site, radius: float) -> np.ndarray:
        """How likely each pixel is to be the centre of a defect of `radius`."""
        if site is Site.END and self.product.all():
            return border(self.product.shape)
        if site in (Site.END, Site.OUTLINE):
            return self.product & (self.depth < 1.5)
        if site is Site.RIM:
            return self._rims[0]
        if site is Site.LIMB:
            around = blur(self.product.astype(np.float32), 0.6 * radius)
            return (
                (self.depth > 0.7 * self._deepest(0.5 * radius))
                * np.maximum(0.7 - around, 0) ** 6
                * (around < 0.6)
            )
        if site is Site.THIN:
            deepest = self._deepest(1.2 * radius)
            return (self.depth > 0.7 * deepest) & (deepest < 0.75 * radius)
        if site is Site.PART:
            return self._parts > 0
        room = np.minimum(self.depth / (0.5 * radius + 1), 1) ** 2
        return room * self._detail if site is Site.DETAIL else room

    def part_at(self, x: int, y: int) -> tuple[np.ndarray, float]:
        """The centre and the radius of the circle around it."""
        centre, radius = cv2.minEnclosingCircle(
            cv2.findNonZero((self._parts == self._parts[y, x]).view(np.uint8))
        )
        return np.array(centre), radius + 1

    def outward(self, site: Site, x: int, y: int) -> float:
        """The direction across the rim, towards its darker side, or else towards the nearest outline."""
        if site is Site.RIM:
            across = float(self._rims[1][y, x])
            sides = [
                self._around(self._grey, x + way * 4 * np.cos(across), y + way * 4 * np.sin(across))
                for way in (1, -1)
            ]
            return across + np.pi * float(sides[0].mean() > sides[1].mean())
        around = self._around(self._from_end, x, y)
        return float(np.arctan2(around[0].sum() - around[-1].sum(), around[:, 0].sum() - around[:, -1].sum()))

    def _deepest(self, side: float) -> np.ndarray:
        return cv2.dilate(self.depth, np.ones((1 + int(side),) * 2, np.uint8))

    @cached_property
    def _from_end(self) -> np.ndarray:
        return depth_in(~border(self.product.shape)) if self.product.all() else self.depth

    @cached_property
    def _parts(self) -> np.ndarray:
        """The number of each pixel's part, or 0."""
        labels, areas = pieces(self.product)
        whole = (areas > 0.5 * areas.max()) & (count_in(labels, border(labels.shape)) == 0)
        return labels * whole[labels]

    @cached_property
    def _grey(self) -> np.ndarray:
        return np.log(cv2.cvtColor(self.small, cv2.COLOR_RGB2GRAY) + np.float32(15))

    @cached_property
    def _detail(self) -> np.ndarray:
        return (blur(np.abs(self._grey - blur(self._grey, 1.5)) * (self.depth > 3), 2) + 1e-3) ** 2

    @cached_property
    def _rims(self) -> tuple[np.ndarray, np.ndarray]:
        """A weight that is above 1 for a clear rim, and the direction across it."""
        smooth = blur(self._grey, 1.5)
        along, across, direction = _structure(smooth, 3.5)
        slope = _structure(smooth, 0.5)[1] * (self.depth > 4)
        crest = (slope > 0.85 * cv2.dilate(slope, np.ones((5, 5), np.uint8))) & (across > 3 * along)
        return np.minimum(slope * (crest & (slope > 0.025)) / 0.04, 2) ** 4, direction

    @staticmethod
    def _around(values: np.ndarray, x: float, y: float) -> np.ndarray:
        return cv2.getRectSubPix(values, (7, 7), (float(x), float(y)))


def _structure(grey: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The slope along the local lines, the slope across them, and the direction across them."""
    dx, dy = cv2.Sobel(grey, -1, 1, 0, scale=1 / 8), cv2.Sobel(grey, -1, 0, 1, scale=1 / 8)
    total, cos2, sin2 = (blur(term, sigma) for term in (dx * dx + dy * dy, dx * dx - dy * dy, 2 * dx * dy))
    aligned, doubled = cv2.cartToPolar(cos2, sin2)
    return np.sqrt(np.maximum(total - aligned, 0) / 2), np.sqrt((total + aligned) / 2), doubled / 2
