"""One photo as a place for defects: where they may go, and the canvas for each."""

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.editors.procedural.canvas import Canvas, blur
from mirage_ds.editors.procedural.kinds import Site
from mirage_ds.editors.procedural.study import GRID, Study
from mirage_ds.editors.product import as_rgb, shrink, thumbnail
from mirage_ds.types import Mask, Pixels

Window = tuple[slice, slice]
_CANVAS_SIDE = 224
"""Larger windows are drawn at about this size."""
_MARGIN = 1.25


class Scene:
    def __init__(self, photo: Pixels, study: Study, roi: Mask | None) -> None:
        self.study = study
        self.height, self.width = photo.shape[:2]
        self.small = thumbnail(photo)
        size = self.small.shape[1], self.small.shape[0]
        self.zoom = np.array([self.width, self.height]) / size
        self.product = self.allowed = study.locate(self.small)
        if roi is not None:
            share = cv2.resize(roi.astype(np.uint8) * 255, size, interpolation=cv2.INTER_AREA)
            region = share >= max(1, share.max() // 2)
            if region.any() and not (region & self.product).any():
                # The user knows better where the product is.
                self.product = self.product | (share > 0)
            self.allowed = region & self.product
        side = np.sqrt(self.product.mean() * self.height * self.width)
        self.size = float(min(side, 2 * min(self.height, self.width)))
        """The product's size in pixels. A long strip counts as a piece of it."""
        # Beyond the frame counts as outside, so that a product that fills it has an outline too.
        padded = np.pad(self.product, 1, constant_values=not self.product.all()).astype(np.uint8)
        self.depth = cv2.distanceTransform(padded, cv2.DIST_L2, 3)[1:-1, 1:-1]
        self.white = float(np.clip(1.5 * np.percentile(self.small[self.product], 99), 70, 245))
        self.monochrome = bool(np.abs(np.diff(self.small.astype(np.int16), axis=2)).max() <= 1)

    def pick(self, site: Site, radius: float, rng: Generator) -> np.ndarray | None:
        """A point of the photo, as x, y; none where the region of interest has no such site."""
        weights = self.allowed.astype(np.float32)
        if site == "outline":
            weights *= self.depth <= 2
        else:  # A large defect needs room.
            weights *= np.minimum(self.depth * (self.zoom[0] / (0.5 * radius)), 1)
        if site == "edges":
            grey = self.small[..., 1].astype(np.float32)
            detail = blur(np.abs(grey - blur(grey, 1.5)) * (self.depth > 3), 2)
            weights *= detail + 0.1
        total = np.cumsum(weights, dtype=np.float64)
        if not total[-1]:
            return None
        y, x = divmod(int(np.searchsorted(total, rng.random() * total[-1], "right")), weights.shape[1])
        return (np.array([x, y]) + rng.random(2)) * self.zoom

    def variation(self, point: np.ndarray) -> float:
        return float(
            self.study.variation[int(point[1] / self.height * GRID), int(point[0] / self.width * GRID)]
        )

    def canvas(
        self, photo: Pixels, point: np.ndarray, radius: float, pigment: np.ndarray | None, rng: Generator
    ) -> tuple[Canvas, Window]:
        reach = _MARGIN * radius + 4 * self.study.blur + 3
        left, top = np.maximum(point - reach, 0).astype(int)
        right, bottom = np.minimum(point + reach + 1, [self.width, self.height]).astype(int)
        window = slice(top, bottom), slice(left, right)
        scale = min(1.0, _CANVAS_SIDE / float(np.sqrt((right - left) * (bottom - top))))
        size = max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))
        step = 1 / (scale * self.zoom)
        origin = np.array([left, top]) / self.zoom + step / 2 - 0.5
        product = cv2.warpAffine(
            blur(self.product.astype(np.float32), 0.8),
            np.c_[np.diag(step), origin],
            size,
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        canvas = Canvas(
            photo=as_rgb(shrink(photo[window], size)).astype(np.float32),
            product=np.clip(4 * product - 2.2, 0, 1),
            centre=(point - [left, top]) * scale,
            radius=radius * scale,
            hair=max(1.0, (0.004 * self.size + 0.008 * radius) * scale),
            outward=self._outward(point),
            light=self.study.light + rng.normal(0, 0.4),
            white=self.white,
            monochrome=self.monochrome,
            pigment=pigment,
        )
        return canvas, window

    def _outward(self, point: np.ndarray) -> float:
        x, y = (point / self.zoom).astype(int)
        around = np.pad(self.depth, 3, mode="edge")[y : y + 7, x : x + 7]
        return float(np.arctan2(around[0].sum() - around[-1].sum(), around[:, 0].sum() - around[:, -1].sum()))
