"""From a canvas to pixels of the photo, and the mask of what visibly changed."""

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.editors.procedural.canvas import Canvas, blur, channels
from mirage_ds.types import Mask, Pixels

FAINTEST = 3.0
"""A change of fewer levels is neither painted nor labelled."""
_TILE = 192
_STRONGEST_GRAIN = 25
"""Anything rougher is the product's texture, which a covering hides."""


def soften(canvas: Canvas, sigma: float) -> None:
    """Give the drawing the blur of the lens."""
    if sigma > 0.3:
        canvas.keep, canvas.add = blur(canvas.keep, sigma), blur(canvas.add, sigma)


def visible_change(canvas: Canvas) -> tuple[Mask, float]:
    """The canvas's visibly changed pixels, and by how many levels their stronger half has changed."""
    painted = np.clip(canvas.warped(canvas.photo) * canvas.keep + canvas.add, 0, 255)
    red, green, blue = cv2.split(cv2.absdiff(painted, canvas.photo))
    change = np.maximum(np.maximum(red, green), blue)
    changed = change[change > FAINTEST]
    if not changed.size:
        return change > FAINTEST, 0.0
    strength = float(np.percentile(changed[:: 1 + changed.size // 2000], 75))
    seen = change > np.clip(0.12 * strength, FAINTEST, 2.5 * FAINTEST)
    # Where new matter happens to match the old texture, the eye still sees one patch.
    replaced = canvas.keep[..., 1] < 0.5
    if canvas.flow is not None:
        replaced |= cv2.magnitude(*cv2.split(canvas.flow)) > 1
    near = blur((change > FAINTEST).astype(np.float32), 1 + 0.05 * canvas.radius)
    return seen | (replaced & (near > (0.3 if canvas.flow is None else 0.6))), strength


def develop(canvas: Canvas, window: Pixels, rng: Generator) -> Pixels:
    """Apply the canvas to the photo's window at full resolution. Covered parts get the photo's grain."""
    size = window.shape[1], window.shape[0]
    keep, add = canvas.keep, canvas.add
    hidden = np.sqrt(1 - np.minimum(keep[..., 1], 1) ** 2)
    grain = cv2.resize(hidden, size) * _grain(window, rng)
    if window.ndim == 2:
        keep, add = keep[..., 1], add[..., 1]
    result = cv2.resize(keep, size)
    result *= canvas.warped(window)
    result += cv2.resize(add, size)
    return cv2.add(result, grain if window.ndim == 2 else channels(grain), dtype=cv2.CV_8U)


def _grain(window: Pixels, rng: Generator) -> np.ndarray:
    """Noise as strong as that of the window's quieter parts."""
    height, width = window.shape[:2]
    top, left = max(0, (height - _TILE) // 2), max(0, (width - _TILE) // 2)
    sample = window[top : top + _TILE, left : left + _TILE]
    grey = (sample if sample.ndim == 2 else sample[..., 1]).astype(np.float32)
    tile = blur(rng.standard_normal(grey.shape, np.float32), 0.5)
    exposed = (grey > 0) & (grey < 255)  # Clipped pixels have lost their noise.
    if exposed.any():
        tile *= min(_roughness(grey, exposed) / (_roughness(tile, exposed) + 1e-6), _STRONGEST_GRAIN)
    return cv2.copyMakeBorder(tile, 0, height - len(tile), 0, width - tile.shape[1], cv2.BORDER_WRAP)


def _roughness(grey: np.ndarray, where: Mask) -> float:
    """The mixed second derivative is blind to straight edges and to grinding marks along an axis."""
    response = np.abs(cv2.Sobel(grey, -1, 2, 2))[where]
    return float(np.percentile(response[:: 1 + response.size // 3000], 50))
