"""Changes to a good photo that leave it good, to teach the checks what not to flag."""

import cv2
import numpy as np

from mirage_ds.arrays import blur, smooth_noise, to_pixels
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


def strained(photo: Pixels, rng: np.random.Generator) -> Pixels:
    """Further from the good photos than a nudge, all over and with seams, but with no defect at any place.

    It is stretched, lit unevenly, and of another contrast and sharpness. Patches of it are copied from a
    pixel or two away, as an editor would leave them.
    """
    size = np.array(photo.shape[1::-1])
    zoom = np.exp(rng.uniform(-0.2, 0.2, 2))
    motion = np.c_[np.diag(zoom), size * (1 - zoom) / 2]
    picture, beside = (
        cv2.warpAffine(photo, each, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT).astype("f4")
        for each in (motion, motion + np.c_[np.zeros((2, 2)), rng.uniform(-1.5, 1.5, 2)])
    )
    picture += (beside - picture) * (8 * smooth_noise(photo.shape, 10, rng) - 6).clip(0, 1)[..., None]
    picture += rng.uniform(-0.5, 0.5) * (picture - blur(picture, 1.5))
    picture += rng.uniform(-0.25, 0.25) * (picture - picture.mean())
    return to_pixels(picture * np.exp(LIGHT * smooth_noise(photo.shape, 3, rng))[..., None])
