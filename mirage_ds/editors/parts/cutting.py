"""From the rough place of a part to its outline, and to the photo without it."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import cv2
import numpy as np

from mirage_ds.arrays import Floats, blur, grey, quantile, resize, rgb, to_pixels
from mirage_ds.editors.parts.filling import bridged, grain_around
from mirage_ds.morphology import border, count_in, depth_in, filled, grown, morph, pieces, resize_mask
from mirage_ds.types import Mask, Pixels

_SIZE = 56
"""A part is examined at about this many pixels across."""
_LEAST_CONTRAST, _CLEAR = 15, 36
"""In levels: what makes an edge, and what shows on any pattern."""
MOST_JOINT = 0.2
"""Of a part's outline. What is joined along more is a stretch of something larger."""


class Outline(Enum):
    """How a part is told from what is around it."""

    CONTRAST = auto()
    """It differs from its surroundings, drawn across its place. This finds small parts."""
    EDGES = auto()
    """The strongest edges nearby enclose it. This finds parts of several colours."""
    LIMB = auto()
    """It stands out from the product over the ground."""


@dataclass(frozen=True, eq=False)
class Piece:
    """One part in one photo."""

    photo: Pixels
    window: tuple[slice, slice]
    picture: Floats
    """A small RGB copy of the window."""
    body: Mask
    """At the size of `picture`."""
    joint: float
    """The share of its outline along which it runs on into the rest, as a limb does."""
    rough: bool
    """Whether the outline is only the product finder's, which is too rough to put the part down elsewhere."""

    @cached_property
    def alpha(self) -> Floats:
        """At the size of the window."""
        soft = resize(blur(grown(self.body, 1).astype(np.float32), 0.9), self.photo[self.window].shape)
        return np.asarray((3 * soft - 1.3).clip(0, 1))

    @cached_property
    def centre(self) -> Floats:
        """x, y in the photo."""
        moments = cv2.moments(self.alpha)
        return np.array([moments["m10"], moments["m01"]]) / moments["m00"] + self.corner

    @property
    def corner(self) -> Floats:
        return np.array([self.window[1].start, self.window[0].start], float)

    @cached_property
    def size(self) -> float:
        return float(np.sqrt(self.alpha.sum()))

    @property
    def colour(self) -> Floats:
        depth = depth_in(self.body)
        return np.asarray(np.median(self.picture[depth > 0.4 * depth.max()], axis=0))

    def mask(self, shape: tuple[int, ...]) -> Mask:
        """In a picture of the whole photo at any size."""
        zoom = np.divide(shape[:2], self.photo.shape[:2])[::-1]
        motion = np.c_[np.diag(zoom), (self.corner + 0.5) * zoom - 0.5]
        return np.asarray(cv2.warpAffine(self.alpha, motion, shape[1::-1]) > 0.5)

    @cached_property
    def bare(self) -> tuple[Pixels, Floats]:
        """The window without the part and its shadow, and how much of each pixel is new."""
        gone = grown(self.body, 3)
        reach = 0.3 * np.sqrt(self.body.sum())
        # A shadow dims all colours alike, has no sharp edge, and lies against the part.
        dimming = (blur(self.picture, 1) + 8) / (_across(self.picture, grown(gone, reach)) + 8)
        light = dimming.mean(axis=2)
        soft = cv2.morphologyEx(light, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < 0.2
        labels, _ = pieces(morph((light < 0.95) & (np.ptp(dimming, axis=2) < 0.2) & soft, cv2.MORPH_OPEN, 1))
        gone |= grown((count_in(labels, grown(gone, 1)) > 0)[labels] & (labels > 0), 1)
        pixels = self.photo[self.window]
        fill = resize(blur(bridged(self.picture, gone), 0.7), pixels.shape)
        around = resize_mask(grown(gone, 2 * reach) & ~grown(gone, 1), pixels.shape)
        grain = grain_around(pixels, around, 1.5 * len(pixels) / len(gone))
        share = (2.5 * resize(blur(gone.astype(np.float32), 1), pixels.shape) - 1).clip(0, 1)
        return to_pixels((fill if pixels.ndim == 3 else grey(fill)) + grain), share


def _by_contrast(picture: Floats, rough: Mask, slack: float) -> Mask:
    hole = grown(rough, slack + 1)
    if hole.all():
        return ~hole
    difference = np.abs(blur(picture - _across(picture, hole), 0.6)).max(axis=2)
    least = max(0.3 * quantile(difference[rough], 0.8), 3 * _grain(picture, grown(hole, 3) & ~hole))
    return morph(filled(morph(difference > least, cv2.MORPH_CLOSE, 1), 0.2 * rough.sum()), cv2.MORPH_OPEN, 1)


def _by_edges(picture: Floats, rough: Mask, slack: float) -> Mask:
    depth = depth_in(rough)
    seeds = (depth_in(~rough) > 1.4 * slack) + 2 * (depth > min(1.8 * slack, 0.6 * depth.max()))
    found = cv2.watershed(to_pixels(blur(picture, 0.8)), seeds.astype(np.int32)) == 2
    return morph(grown(found, 1), cv2.MORPH_OPEN, 2)


def cut(photo: Pixels, material: Mask, spot: Mask, slack: float, outline: Outline) -> list[Piece]:
    """The parts at `spot`, which is off by `slack` pixels. Both masks have one size, which may be small."""
    zoom = np.divide(photo.shape[:2], spot.shape)
    x, y, width, height = cv2.boundingRect(spot.view(np.uint8))
    size = float(np.sqrt(spot.sum()))
    margin = round(2 * slack + 0.45 * size + 2)
    box = tuple(
        slice(max(0, start - margin), min(start + length + margin, most))
        for start, length, most in zip((y, x), (height, width), spot.shape, strict=True)
    )
    rows, columns = (slice(round(s.start * z), round(s.stop * z)) for s, z in zip(box, zoom, strict=True))
    scale = min(zoom.min(), _SIZE / min(size, 4 * depth_in(spot).max()), 1000 / max(spot[box].shape))
    shape = tuple(max(1, round(scale * length)) for length in spot[box].shape)
    picture, rough = (
        rgb(resize(photo[rows, columns], shape)).astype(np.float32),
        resize_mask(spot[box], shape),
    )
    if not rough.any():
        return []
    product = resize_mask(material[box], shape)
    if outline is Outline.LIMB:
        rest, sizes = pieces(product & ~rough)  # What hangs on a limb goes with it.
        hanging = (sizes < rough.sum()) & (count_in(rest, border(shape, 2)) == 0)
        labels, areas = pieces(product & (rough | hanging[rest]))
    else:
        find = _by_contrast if outline is Outline.CONTRAST else _by_edges
        labels, areas = pieces(find(picture, rough, slack * scale))
    inside, cropped = count_in(labels, rough), count_in(labels, border(shape, 2)) > 0
    found = []
    for number in np.flatnonzero((inside > 0.4 * areas) & (areas > 0.07 * rough.sum()) & ~cropped):
        body = labels == number
        joint = (
            product[grown(body, 1) & ~body].mean()
            if outline is Outline.LIMB
            else _without_edge(picture, body)
        )
        if joint <= MOST_JOINT and (
            outline is Outline.LIMB or (_is_solid(body) and _stands_out(picture, body))
        ):
            found.append(Piece(photo, (rows, columns), picture, body, float(joint), outline is Outline.LIMB))
    return found


def _is_solid(body: Mask) -> bool:
    """A crescent or a thin U is the rim of something else."""
    hull = cv2.convexHull(cv2.findNonZero(body.view(np.uint8)))
    return bool(filled(body).sum() > 0.6 * cv2.contourArea(hull))


def _stands_out(picture: Floats, body: Mask) -> bool:
    """Whether taking it away would show clearly."""
    change = np.abs(blur(picture - _across(picture, grown(body, 3)), 1)).max(axis=2)
    return quantile(change[body], 0.6) > _CLEAR


def _without_edge(picture: Floats, body: Mask) -> float:
    """The share of an outline along which no edge of the picture runs."""
    rim, soft = body & grown(~body, 1), blur(body.astype(np.float32), 2)
    y, x = np.nonzero(rim)
    normals = np.c_[cv2.Sobel(soft, -1, 1, 0)[rim], cv2.Sobel(soft, -1, 0, 1)[rim]]
    normals /= np.hypot(*normals.T)[:, None] + 1e-6
    offsets = np.arange(-3, 4)[:, None, None, None] * normals + np.arange(-1, 2)[:, None, None] * (
        normals[:, ::-1] * [1.5, -1.5]
    )
    places = (np.c_[x, y] + offsets).reshape(21, -1, 2).astype(np.float32)
    near = cv2.remap(blur(picture, 0.6), places, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    near = near.reshape(7, 3, -1, 3)
    across = np.abs(near[3:].mean(axis=1) - near[:-3].mean(axis=1)).max(axis=(0, 2))
    along = np.abs(near[:, 0] - near[:, 2]).max(axis=2).mean(axis=0)
    least = max(0.2 * quantile(across, 0.5), _LEAST_CONTRAST, 4 * _grain(picture, grown(body, 8) & ~body))
    return float(np.mean(across < np.maximum(least, 2 * along)))


def _across(picture: Floats, hole: Mask) -> Floats:
    """`bridged` at half the size, for a quarter of the time."""
    half = tuple((length + 1) // 2 for length in hole.shape)
    small = resize(hole.view(np.uint8) * 255, half) > 0
    return np.where(hole[..., None], resize(bridged(resize(picture, half), small), hole.shape), picture)


def _grain(picture: Floats, where: Mask) -> float:
    return quantile(np.abs(picture - blur(picture, 1.5)).max(axis=2)[where], 0.4)
