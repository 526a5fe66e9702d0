"""What would show if a part were gone."""

import cv2
import numpy as np

from mirage_ds.arrays import Floats, blur, quantile, region
from mirage_ds.morphology import depth_in
from mirage_ds.types import Mask, Pixels

_DIRECTIONS = 8


def bridged(picture: Floats, hole: Mask) -> Floats:
    """An RGB picture with straight lines drawn across the hole, mostly those whose two ends agree.

    So the ground closes over a limb, and the sides of a bottle run on behind its label.
    """
    known = (~hole).astype(np.float32)
    smooth = blur(picture * known[..., None], 1) / (blur(known, 1)[..., None] + 1e-6)
    box = region(cv2.boundingRect(hole.view(np.uint8)))
    points, inside = np.mgrid[box][::-1].astype(np.float32), hole[box]
    angles = np.arange(2 * _DIRECTIONS, dtype=np.float32)[:, None, None] * np.float32(np.pi / _DIRECTIONS)
    lengths, strides = np.zeros((len(angles), *inside.shape), np.float32), (depth_in(hole) + 1.5) * hole

    def at_ends(values: Floats) -> Floats:
        x, y = (np.vstack(points[n] + way(angles) * lengths) for n, way in enumerate((np.cos, np.sin)))
        found = cv2.remap(values, x, y, cv2.INTER_NEAREST, None, cv2.BORDER_REPLICATE)
        return found.reshape(*lengths.shape, *values.shape[2:])

    for _ in range(13):  # Each step is as long as it safely can be.
        lengths += at_ends(strides)
    (first, second), (near, far) = (
        np.split(it[:, inside], 2) for it in (at_ends(smooth), lengths[..., None])
    )
    gaps = np.abs(first - second).max(axis=2) + 255 * np.logical_or(*np.split(at_ends(strides)[:, inside], 2))
    # A direction that serves the whole hole is trusted everywhere, which keeps streaks out.
    weights = (gaps + 2 * gaps.mean(axis=1, keepdims=True) + 3)[..., None] ** -5 / (near + far)
    result = picture.copy()
    result[hole] = (weights * (first * far + second * near) / (near + far)).sum(axis=0) / weights.sum(axis=0)
    return result


def grain_around(pixels: Pixels, around: Mask, sigma: float) -> Floats:
    """The fine texture of a typical place of `around`, repeated over the whole picture."""
    detail = pixels.astype(np.float32)
    detail -= blur(detail, sigma)
    room = cv2.distanceTransform(np.pad(around, 1).view(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    half = max(1, int(min(0.7 * room.max(), 8 * sigma)))
    strength = np.abs(detail if detail.ndim == 2 else detail[..., 1])
    busy, fits = cv2.blur(strength, (2 * half, 2 * half)), room >= min(half, room.max())
    y, x = np.unravel_index(
        np.where(fits, abs(busy - quantile(busy[fits], 0.3)), np.inf).argmin(), room.shape
    )
    tile = detail[max(0, y - half) : y + half, max(0, x - half) : x + half]
    most = 2.5 * quantile(np.abs(tile), 0.5)  # Anything stronger is a feature, which must not repeat.
    down, across = np.subtract(pixels.shape[:2], tile.shape[:2])
    return np.asarray(cv2.copyMakeBorder(tile.clip(-most, most), 0, down, 0, across, cv2.BORDER_REFLECT))
