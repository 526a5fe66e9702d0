"""Shots and copies of one part. A photo that is matched with its twin seems easier than a new part will.

Each part has a grain of its own. The speckle in that grain's spectrum survives a shift and other light, and
in log-polar coordinates a turn or a zoom only slides it, so one correlation finds all of those at once.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from mirage_ds.arrays import blur, grey, resize
from mirage_ds.iterating import in_parallel
from mirage_ds.types import Pixels

_SIDE, _RINGS, _ANGLES = 160, 48, 128
_FLAT = 0.5
"""The variance, in squared levels, below which an area has only rounding for a grain."""
_ALIKE = 0.35
"""How far twins are on the way from the correlation of different parts to a perfect one."""
_SHARED = 0.7
"""The most that different parts are taken to correlate, so that a set of nothing but twins is found too."""
_WINDOW = 256
"""A photo is compared with so many of those before it, which bounds the time for thousands."""


def grain_of(photo: Pixels) -> np.ndarray:
    """Of the photo's middle square."""
    from scipy import fft

    side = min(photo.shape[:2])
    top, left = ((length - side) // 2 for length in photo.shape[:2])
    square = resize(grey(photo[top : top + side, left : left + side]).astype(np.float32), (_SIDE, _SIDE))
    grain = blur(square, 0.6) - blur(square, 1.5)
    # Edges, which all parts share, then count no more than the plain areas between them.
    grain /= np.sqrt(blur(grain**2, 2) + _FLAT)
    disc = (3 * (1 - np.hypot(*np.mgrid[:_SIDE, :_SIDE] * 2 / _SIDE - 1))).clip(0, 1).astype(np.float32)
    ring = np.geomspace(0.16, 0.36, _RINGS)[:, None] * np.exp(1j * np.pi * np.arange(_ANGLES) / _ANGLES)
    x, y = ((_SIDE * (0.5 + each)).astype(np.float32) for each in (ring.real, ring.imag))
    speckle = cv2.remap(fft.fftshift(np.abs(fft.fft2(grain * disc))), x, y, cv2.INTER_LINEAR)
    speckle = np.minimum(speckle / (blur(speckle, 4) + 1e-6), 2)  # A weave's peaks are shared as well.
    speckle -= speckle.mean()
    return np.asarray(fft.rfft2(speckle / (np.linalg.norm(speckle) + 1e-9)), np.complex64)


def group_twins(grains: Sequence[np.ndarray]) -> np.ndarray:
    """For each photo, the number of the first that shows the same part."""
    from scipy import fft
    from scipy.sparse import coo_array, csgraph

    stacked, count = np.stack(grains), len(grains)

    def correlations(number: int) -> np.ndarray:
        earlier, own = stacked[max(0, number - _WINDOW) : number][::-1], stacked[number]
        peaks = [fft.irfft2(earlier * it).max(axis=(1, 2)) for it in (own.conj(), own[-np.arange(_RINGS)])]
        return np.asarray(np.maximum(*peaks))  # As it is, and mirrored.

    # For each photo: its correlations with those before it, nearest first, then with those after it.
    alike = np.full((count, 2, _WINDOW), np.nan, np.float32)
    for number, row in enumerate(in_parallel(correlations, range(1, count)), 1):
        steps = np.arange(len(row))
        alike[number, 0, steps] = alike[number - 1 - steps, 1, steps] = row
    usual = np.nanquantile(alike, 0.1, axis=(1, 2)).clip(max=_SHARED) if count > 1 else np.zeros(1)
    later, steps = np.nonzero(np.isfinite(alike[:, 0]))
    usual = np.maximum(usual[later], usual[later - 1 - steps])
    links = np.stack([later, later - 1 - steps])[:, alike[later, 0, steps] > usual + _ALIKE * (1 - usual)]
    _, groups = csgraph.connected_components(coo_array((np.ones(links.shape[1]), links), (count, count)))
    return np.asarray(np.unique(groups, return_index=True)[1][groups])
