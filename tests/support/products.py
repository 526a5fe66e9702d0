"""Drawn products whose outline is known."""

import cv2
import numpy as np


def disc(size=(128, 128), *, tone=150, background=20, noise=2.0, centre=(0.5, 0.5), seed=0, grey=False):
    """A ringed disc on a plain background, and its true mask. `size` is height, width."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[: size[0], : size[1]]
    distance = np.hypot(x - centre[0] * size[1], y - centre[1] * size[0]) / (0.3 * min(size))
    inside = distance < 1
    photo = np.where(inside, tone * (1 + 0.06 * np.cos(9 * distance)), background)
    if not grey:
        photo = photo[..., None] * np.where(inside[..., None], [1, 0.95, 0.85], 1)
    return np.clip(photo + rng.normal(0, noise, photo.shape), 0, 255).astype(np.uint8), inside


def surface(size=(128, 128), *, contrast=4.0, seed=0):
    """A grey texture that fills the frame."""
    field = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=size), (0, 0), 1.5)
    return np.clip(128 + contrast * field / (field.std() + 1e-9), 0, 255).astype(np.uint8)
