"""The maps that the fusion network reads: differences measured against the pair's own noise."""

from collections.abc import Sequence

import cv2
import numpy as np

from mirage_ds.arrays import Floats, Shape, beyond, blur, grey, resize
from mirage_ds.masks.contrast import raised
from mirage_ds.types import Mask, Pair, Pixels

PIXEL_MAPS = 20
FEATURE_LAYERS = 5
FEATURE_MAPS = 2 * FEATURE_LAYERS
FEATURE_STRIDE = 4
_OPPONENT = np.array([[0.5, -0.5, 0], [0.25, 0.25, -0.5]], np.float32)


def soften(source: Floats, edited: Floats) -> float:
    """The blur that takes from the source the fine detail which the editor lost."""

    def detail(picture: Floats) -> float:
        return float(np.abs(cv2.Laplacian(picture, -1)).mean())

    wanted, sigma, softer = detail(edited), 0.0, source
    for candidate in (0.4, 0.5, 0.65, 0.85, 1.2, 1.7, 2.4):
        if detail(softer) <= 1.15 * wanted + 0.1:
            break
        sigma, softer = candidate, blur(source, candidate)
    return sigma


class Noise:
    """Says how large a difference is usual at each pixel: a base, plus a share of the local texture."""

    def __init__(self, texture: Floats, valid: Mask) -> None:
        self.texture = texture
        self.sample = np.flatnonzero(valid)[:: np.count_nonzero(valid) // 6000 + 1]
        self.seen = texture.ravel()[self.sample]
        # Clipped highlights and shadows have neither texture nor noise, so the calm half is wide.
        self.calm, self.busy = (
            self.seen <= np.quantile(self.seen, 0.6),
            self.seen >= np.quantile(self.seen, 0.7),
        )

    def usual(self, difference: Floats, floor: Floats | float) -> Floats:
        sizes = np.abs(difference.ravel()[self.sample])
        low, high = (float(np.median(sizes[where])) for where in (self.calm, self.busy))
        calm, busy = (float(np.median(self.seen[where])) for where in (self.calm, self.busy))
        slope = max(high - low, 0) / (busy - calm + 0.5)
        return floor + low + slope * np.maximum(self.texture - calm, -low / (2 * slope + 1e-6))

    def score(self, difference: Floats, floor: Floats | float) -> Floats:
        return _squash(difference / self.usual(difference, floor))


def looseness(difference: Floats, texture: Floats) -> float:
    """The largest difference in a typical detailed patch: high when an editor redraws details everywhere."""
    rows, columns = (np.arange(0, length, 24) for length in texture.shape)
    peaks, detail = (
        np.maximum.reduceat(np.maximum.reduceat(values, columns, axis=1), rows, axis=0)
        for values in (np.abs(difference), texture)
    )
    return float(np.quantile(peaks[detail >= np.quantile(detail, 0.65)], 0.4)) + 1


def _squash(values: Floats) -> Floats:
    return np.copysign(np.log(1 + np.abs(values) / 2), values)


def _spread(band: Floats, sigma: float) -> Floats:
    return np.sqrt(blur(band * band, sigma))


def _colour_gap(source: Pixels, edited: Pixels, sigma: float) -> Floats:
    if source.ndim == 2:
        return np.zeros(source.shape, np.float32)
    gap = blur(cv2.transform(edited.astype(np.float32) - source, _OPPONENT), sigma)
    return np.sqrt(gap[..., 0] ** 2 + gap[..., 1] ** 2)


def pixel_maps(pair: Pair, gain: float) -> Floats:
    """Height x width x PIXEL_MAPS: brightness, colour and texture compared at several scales.

    `gain` raises the contrast first.
    """
    levels = grey(pair.source.astype(np.float32))
    (ours, step), (theirs, _) = raised(levels, gain), raised(grey(pair.edited.astype(np.float32)), gain)
    # Rounding to grey levels is raised too, and on a smooth ground it is the only noise.
    step = np.sqrt(step)
    if sigma := soften(ours, theirs):
        ours = np.where(pair.valid, blur(ours, sigma), ours)
    our_band, their_band = ours - blur(ours, 2.5), theirs - blur(theirs, 2.5)
    our_texture, their_texture = _spread(our_band, 2.5), _spread(their_band, 2.5)
    noise = Noise(our_texture, pair.valid)

    gap = theirs - ours
    usual = noise.usual(gap, 0.5 * step)
    mismatch = _spread(blur(their_band - our_band, 0.8), 2.5)
    colour = _colour_gap(pair.source, pair.edited, 1.2)
    our_shapes, their_shapes = blur(ours, 1.5), blur(theirs, 1.5)
    loose = looseness(their_shapes - our_shapes, our_texture)
    maps = [
        _squash(gap / usual),
        _squash(2 * (beyond(theirs, ours) - beyond(ours, theirs)) / usual),
        noise.score(their_shapes - our_shapes, 0.4 * step),
        noise.score(blur(gap, 5), 0.4 * step),
        noise.score(colour, 0.5),
        noise.score(_colour_gap(pair.source, pair.edited, 4), 0.5),
        np.log((mismatch + 0.2) / noise.usual(mismatch, 0.2)),
        2 * mismatch / (our_texture + their_texture + 0.5),
        np.log((their_texture + 0.5) / (our_texture + 0.5)),
        _squash(our_band / usual),
        _squash(their_band / usual),
        # What a careless editor's moved details do not explain.
        _squash(4 * (their_shapes - our_shapes) / loose),
        _squash(8 * beyond(their_shapes, our_shapes, 4) / loose),
        _squash(8 * beyond(our_shapes, their_shapes, 4) / loose),
        np.full_like(gap, np.log(loose) - 2),
        # The absolute sizes, for what no editor's noise explains and what no eye would see.
        _squash(gap / 4),
        _squash(colour / 2),
        np.log(usual) - 1,
        np.log(our_texture + 0.5) - 1,
        levels / 128 - 1,
    ]
    return cv2.merge([values.astype(np.float32, copy=False) for values in maps])


def feature_maps(distances: Sequence[Floats], shape: Shape) -> Floats:
    """Each layer's distances, as they are and against their usual size, on a coarser grid than `shape`."""
    grid = tuple(-(-length // FEATURE_STRIDE) for length in shape[:2])
    maps = []
    for distance in distances:
        usual = float(np.quantile(distance, 0.4)) + 0.02
        maps += [np.log((distance + 0.02) / usual), np.log(1 + 4 * distance)]
    return cv2.merge([resize(values, grid) for values in maps])
