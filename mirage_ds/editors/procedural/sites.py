"""The places on a product where a kind of defect happens."""

from enum import Enum
from functools import cached_property

import cv2
import numpy as np

from mirage_ds.editors.procedural.finish import structure
from mirage_ds.editors.product.pictures import blur, border, count_in, depth_in, pieces
from mirage_ds.types import Mask, Pixels

_FEATURE_RADII = np.array([2.5, 3.7, 5.5, 8, 12, 18], np.float32)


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
    FEATURE = "distinct feature"
    PART = "separate, compact part"
    """All of a part that the frame does not cut, and from which another would not roll off."""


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
        if site is Site.FEATURE:
            alike = np.exp(-np.abs(np.log(_FEATURE_RADII / radius))) * _FEATURE_RADII**2
            return np.einsum("r,ryx->yx", alike, self._blobs)
        room = np.minimum(self.depth / (0.5 * radius + 1), 1) ** 2
        return room * self._detail if site is Site.DETAIL else room

    def feature_radius(self, x: int, y: int) -> float:
        return 1.25 * float(_FEATURE_RADII[self._blobs[:, y, x].argmax()])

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

    @cached_property
    def has_rims(self) -> bool:
        return np.count_nonzero(self._rims[0] > 1) > 0.5 * min(self.product.shape)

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
        for label in np.flatnonzero(whole):
            across, along = np.linalg.eigvalsh(np.cov(np.nonzero(labels == label), bias=True))
            whole[label] = along <= 4 * across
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
        along, across, direction = structure(smooth, 3.5)
        slope = structure(smooth, 0.5)[1] * (self.depth > 4)
        crest = (slope > 0.85 * cv2.dilate(slope, np.ones((5, 5), np.uint8))) & (across > 3 * along)
        return np.minimum(slope * (crest & (slope > 0.025)) / 0.04, 2) ** 4, direction

    @cached_property
    def _blobs(self) -> np.ndarray:
        """For each of `_FEATURE_RADII`, the peaks of the Hessian's determinant over place and size."""
        stack = np.zeros((len(_FEATURE_RADII), *self.depth.shape), np.float32)
        inside = (self.depth > 2).astype(np.float32)
        for index, radius in enumerate(_FEATURE_RADII[self.depth.max() > _FEATURE_RADII]):
            # The ground is left out, or every corner of the product would count.
            total, weight = (
                cv2.GaussianBlur(each, (0, 0), 0.6 * radius) for each in (self._grey * inside, inside)
            )
            smooth = total / (weight + 1e-4)
            xx, yy, xy = (cv2.Sobel(smooth, -1, *orders) for orders in ((2, 0), (0, 2), (1, 1)))
            stack[index] = np.maximum(xx * yy - xy * xy, 0) * radius**4 * (self.depth > radius)
        best = cv2.dilate(stack.max(axis=0), np.ones((5, 5), np.uint8))
        peaks = np.where(stack >= best, stack / (stack.max() + 1e-6), 0)
        return peaks * np.sqrt(peaks)

    @staticmethod
    def _around(values: np.ndarray, x: float, y: float) -> np.ndarray:
        return cv2.getRectSubPix(values, (7, 7), (float(x), float(y)))
