"""Changes to a good photo that leave it good, to teach the checks what not to flag."""

import cv2
import numpy as np

from mirage_ds.arrays import to_pixels
from mirage_ds.types import Pixels

SHIFT, TURN, ZOOM, LIGHT = 0.03, 6.0, 0.02, 0.15
"""The most of each: a share of the side, degrees, and the logarithms of two factors."""


def nudged(photo: Pixels, rng: np.random.Generator) -> Pixels:
    """As if the camera had been knocked and the lamp had aged."""
    size = np.array(photo.shape[1::-1])
    # The ends of a long strip move no further than the corners of a square would.
    turn = TURN * min(1, 2 * size.min() / size.max()) * rng.uniform(-1, 1)
    motion = cv2.getRotationMatrix2D(size / 2, turn, np.exp(ZOOM * rng.uniform(-1, 1)))
    motion[:, 2] += SHIFT * size * rng.uniform(-1, 1, 2)
    moved = cv2.warpAffine(photo, motion, size, flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(cv2.LUT(moved, to_pixels(np.arange(256) * np.exp(LIGHT * rng.uniform(-1, 1)))))
