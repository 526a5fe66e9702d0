"""One photo as a place for defects: where they may go, and the canvas for each."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.arrays import blur, quantile, reduced, rgb, skimmed
from mirage_ds.editors.painter import Limits
from mirage_ds.editors.procedural.canvas import Canvas, Field, spread
from mirage_ds.editors.procedural.develop import Window, sampled
from mirage_ds.editors.procedural.sites import Site, Sites
from mirage_ds.editors.procedural.study import GRID, Study
from mirage_ds.editors.product.network import SIDE, square
from mirage_ds.morphology import grown, pieces, resize_mask
from mirage_ds.types import Mask, Pixels

_CANVAS_SIDE = 224
"""Larger windows are drawn at about this size."""
_FAVOURED_SHARE = 0.8
_PART_REACH = 1.45


@dataclass(frozen=True)
class Spot:
    site: Site
    point: np.ndarray
    """x, y in the photo."""
    radius: float


class Scene:
    def __init__(self, photo: Pixels, study: Study, limits: Limits) -> None:
        self.photo, self.study = photo, study
        self.height, self.width = photo.shape[:2]
        small, view = reduced(photo, SIDE), square(photo)
        self.zoom = np.array([self.width, self.height]) / small.shape[1::-1]
        product = study.finder.material(view, small.shape)
        self.region = np.ones_like(product) if limits.roi is None else _cells(limits.roi, small.shape)
        if self.region.any() and not (self.region & product).any():
            product = product | grown(self.region, 1)  # The user knows better where the product is.
        self._allowed = study.finder.confidence(view, small.shape) if limits.roi is None else self.region
        self.favoured = None if limits.favoured is None else grown(_cells(limits.favoured, small.shape), 2)
        self.sites = Sites(small, product)
        areas = pieces(product)[1].astype(float)
        part = np.sqrt(np.sum(areas**2) / max(areas.sum(), 1) * self.zoom.prod())
        frame = np.sqrt(self.height * self.width)
        self.size = float(min(part**0.7 * frame**0.3, 2 * min(self.height, self.width)))
        """The size of one part in pixels, or more for a small one. A long strip counts as a piece of it."""
        self.girth = float(self.sites.depth.max() * self.zoom[0])
        """Half the width of the product where it is widest."""
        self.white = float(np.clip(1.5 * quantile(small[product], 0.99), 70, 245))
        self.monochrome = bool(np.abs(np.diff(small[::3, ::3].astype(np.int16), axis=2)).max() <= 1)

    def pick(self, site: Site, radius: float, rng: Generator) -> Spot | None:
        """None where the region of interest has no such site. A whole part has its own radius."""
        weights = self.sites.weights(site, radius / self.zoom[0]) * self._allowed
        if self.favoured is not None and rng.random() < _FAVOURED_SHARE and weights[self.favoured].any():
            weights = weights * self.favoured
        if not (rows := weights.sum(axis=1)).any():
            return None
        y = _drawn(rows, rng)
        x = _drawn(weights[y], rng)
        if site is Site.PART:
            centre, radius = self.sites.part_at(x, y)
            return Spot(site, (centre + 0.5) * self.zoom, radius * self.zoom[0])
        return Spot(site, (np.array([x, y]) + rng.random(2)) * self.zoom, radius)

    def canvas(
        self, photo: Pixels, spot: Spot, radii: float, pigment: np.ndarray | None, rng: Generator
    ) -> tuple[Canvas, Window]:
        """`photo` is this scene's, with its marks so far. The window reaches `radii` radii from the spot."""
        point, radius = spot.point, spot.radius
        reach = (_PART_REACH if spot.site is Site.PART else radii) * radius + 4 * self.study.blur + 3
        corner = np.maximum(point - reach, 0).astype(int)
        right, bottom = np.minimum(point + reach + 1, [self.width, self.height]).astype(int)
        window = slice(corner[1], bottom), slice(corner[0], right)
        spans = np.array([right, bottom]) - corner
        scale = min(1.0, _CANVAS_SIDE / float(np.sqrt(spans.prod())))
        size = max(1, round(spans[0] * scale)), max(1, round(spans[1] * scale))
        picture = rgb(skimmed(photo[window], size[::-1])).astype(np.float32)
        (across, down), (left, top) = spans / size / self.zoom, corner / self.zoom
        to_maps = np.array([[across, 0, left + across / 2], [0, down, top + down / 2]])

        def enlarged(values: np.ndarray, cell: int = 1) -> np.ndarray:
            """From a map of the whole photo, with one value for each `cell` of the sites' maps."""
            place = to_maps / cell - [0, 0, 0.5]
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(values, place, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

        def clearing() -> tuple[np.ndarray, float]:
            centre, half = self._clearing(point)
            return (centre - corner) * scale, half * scale

        rough = enlarged(self._soft_product)
        product = np.clip(4 * rough - 1.7, 0, 1)
        if rough.max() > 0.9 and rough.min() < 0.06:
            product = _matte(picture, rough, product, *(enlarged(side, 2) for side in self._sides))
        canvas = Canvas(
            photo=picture,
            product=product,
            centre=(point - corner) * scale,
            radius=radius * scale,
            hair=max(1.0, min(0.003 * self.size + 0.008 * radius, 0.15 * radius) * scale),
            blur=self.study.blur * scale,
            outward=self.sites.outward(spot.site, *(point / self.zoom).astype(int)),
            site=spot.site,
            light=self.study.light + rng.normal(0, 0.4),
            white=self.white,
            variation=float(
                self.study.variation[tuple((point[::-1] / self.photo.shape[:2] * GRID).astype(int))]
            ),
            monochrome=self.monochrome,
            pigment=pigment,
            look=lambda flow: rgb(sampled(self.photo, window, flow, size)).astype(np.float32),
            clearing=clearing,
        )
        return canvas, window

    def falls_apart(self, window: Window, gone: Field) -> bool:
        """Whether taking this from the window would leave a piece of the product in mid-air."""
        rest = self.sites.product.copy()
        rows, columns = (
            slice(int(axis.start / zoom), int(np.ceil(axis.stop / zoom)))
            for axis, zoom in zip(window, self.zoom[::-1], strict=True)
        )
        cells = rest[rows, columns]
        cells &= ~grown(resize_mask(gone > 0.3, cells.shape), 1)
        before, after = (np.sum(pieces(each)[1] > 8) for each in (self.sites.product, rest))
        return bool(after > before)

    @cached_property
    def _soft_product(self) -> Field:
        return blur(self.sites.product.astype(np.float32), 0.9)

    @cached_property
    def _sides(self) -> list[np.ndarray]:
        """The colours of the product and of the ground, each carried across the outline. At half size."""
        picture, rough = (
            cv2.resize(each, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            for each in (self.sites.small.astype(np.float32), self._soft_product)
        )
        return [spread(picture, side.astype(np.float32), 0.75) for side in (rough > 0.88, rough < 0.07)]

    @cached_property
    def _clearances(self) -> np.ndarray:
        ground = np.pad(~grown(self.sites.product, 2), 1).astype(np.uint8)
        return cv2.distanceTransform(ground, cv2.DIST_C, 3)[1:-1:2, 1:-1:2]

    def _clearing(self, point: np.ndarray) -> tuple[np.ndarray, float]:
        """The nearest of the largest squares of bare ground: its centre and half side."""
        if self.sites.product.all():
            return point, 0.0
        y, x = np.nonzero(self._clearances >= 0.7 * self._clearances.max())
        centres = np.c_[x, y] * 2 * self.zoom
        nearest = np.argmin(np.hypot(*(centres - point).T))
        return centres[nearest], float(self._clearances[y[nearest], x[nearest]] - 1) * self.zoom.min()


def _drawn(weights: np.ndarray, rng: Generator) -> int:
    total = weights.cumsum(dtype=np.float64)
    return int(total.searchsorted(rng.random() * total[-1], "right"))


def _cells(mask: Mask, shape: tuple[int, ...]) -> Mask:
    """The pixels of a smaller picture that the mask covers best."""
    share = cv2.resize(mask.astype(np.uint8) * 255, shape[1::-1], interpolation=cv2.INTER_AREA)
    return share >= max(1, share.max() // 2)


def _matte(picture: np.ndarray, rough: Field, guess: Field, front: np.ndarray, back: np.ndarray) -> Field:
    """Move a rough outline onto the edge between the two sides' colours, or else leave it at the `guess`."""
    ones, step = np.ones((1, 3), np.float32), front - back
    apart = cv2.transform(step * step, ones)
    share = cv2.transform((picture - back) * step, ones) / (apart + 1)
    trust = apart / (apart + 40**2)
    matte = np.clip(trust * (2.5 * share - 0.75) + (1 - trust) * guess, 0, 1)
    return np.maximum(matte, np.clip(8 * rough - 6.5, 0, 1)) * np.clip(10 * rough - 0.6, 0, 1)
