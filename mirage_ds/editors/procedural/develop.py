"""From a canvas to pixels of the photo, and the mask of what visibly changed."""

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.arrays import blur, quantile
from mirage_ds.editors.procedural.canvas import Canvas, Field, Flow, channels
from mirage_ds.morphology import filled, morph, pieces
from mirage_ds.types import Mask, Pixels

Window = tuple[slice, slice]
FAINTEST = 3.0
"""A change of fewer levels is neither painted nor labelled."""
_SPECK = 10
"""A mask has no piece of fewer pixels, unless that is all of it."""
_TILE = 192
_STRONGEST_GRAIN = 25
"""Anything rougher is the product's texture, which a covering hides."""


def soften(canvas: Canvas) -> None:
    """Give the drawing the blur of the lens."""
    if canvas.blur > 0.3:
        canvas.keep, canvas.add = blur(canvas.keep, canvas.blur), blur(canvas.add, canvas.blur)


def change_of(canvas: Canvas, smoothing: float = 0) -> tuple[Field, float]:
    """By how many levels each pixel has changed, and by how many the stronger half of them has."""
    painted = np.clip(canvas.base * canvas.keep + canvas.add, 0, 255)
    red, green, blue = cv2.split(np.abs(blur(painted - canvas.photo, smoothing)))
    change = np.maximum(np.maximum(red, green), blue)
    return change, quantile(change[change > max(FAINTEST, 0.12 * float(change.max()))], 0.7)


def visible(canvas: Canvas, change: Field, strength: float) -> Mask:
    """The visibly changed pixels, as solid regions."""
    seen = change > np.clip(0.12 * strength, FAINTEST, 2.5 * FAINTEST)
    # Where new matter happens to match the old texture, the eye still sees one patch.
    replaced = np.max([1 - canvas.keep[..., 1], *(alpha for alpha, _ in canvas.copies)], axis=0) > 0.5
    seen |= replaced & (blur(seen.astype(np.float32), 1 + 0.05 * canvas.radius) > 0.4)
    if canvas.copies:  # A copy of the ground differs from the ground only in its grain.
        seen = morph(seen, cv2.MORPH_OPEN, 1) | (change > 0.5 * strength)
    if canvas.moved_piece is not None:
        seen |= canvas.moved_piece > 0.5
    seen = morph(np.pad(seen, 8), cv2.MORPH_CLOSE, min(1 + 0.02 * canvas.radius, 8))[8:-8, 8:-8]
    return without_specks(filled(seen, 12 + (0.08 if canvas.moved_piece is None else 0.005) * seen.sum()))


def without_specks(mask: Mask) -> Mask:
    labels, areas = pieces(mask)
    return (areas >= np.clip(max(_SPECK, 0.03 * areas.max()), 1, max(areas.max(), 1)))[labels]


def sampled(photo: Pixels, window: Window, flow: Flow, size: tuple[int, int]) -> Pixels:
    """The photo at the end of a flow over `window`, as a picture of `size` (width, height)."""
    rows, columns = window
    spans = np.array([columns.stop - columns.start, rows.stop - rows.start])
    places = []
    for axis, (start, span) in enumerate(zip((columns.start, rows.start), spans, strict=True)):
        own = start + (np.arange(size[axis], dtype=np.float32) + 0.5) * (span / size[axis]) - 0.5
        offset = cv2.resize(flow[..., axis], size) * float(span / flow.shape[1 - axis])
        places.append((offset + (own[:, None] if axis else own)).astype(np.float32))
    return cv2.remap(photo, *places, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def develop(canvas: Canvas, photo: Pixels, window: Window, rng: Generator) -> Pixels:
    """Apply the canvas to the photo's window at full resolution. Covered parts get the photo's grain."""
    base = photo[window]
    size = base.shape[1], base.shape[0]
    keep, add = canvas.keep, canvas.add
    hidden = np.sqrt(1 - np.minimum(keep[..., 1], 1) ** 2)
    grain = cv2.resize(hidden, size) * _grain(base, rng)
    for alpha, flow in canvas.copies:
        opacity = cv2.resize(alpha, size)
        base = cv2.blendLinear(sampled(photo, window, flow, size), base, opacity, 1 - opacity)
    if base.ndim == 2:
        keep, add = keep[..., 1], add[..., 1]
    result = cv2.resize(keep, size)
    result *= base
    result += cv2.resize(add, size)
    return cv2.add(result, grain if base.ndim == 2 else channels(grain), dtype=cv2.CV_8U)


def _grain(window: Pixels, rng: Generator) -> np.ndarray:
    """Noise as strong as that of the window's quieter parts."""
    height, width = window.shape[:2]
    top, left = max(0, (height - _TILE) // 2), max(0, (width - _TILE) // 2)
    sample = window[top : top + _TILE, left : left + _TILE]
    grey = (sample if sample.ndim == 2 else sample[..., 1]).astype(np.float32)
    tile = blur(rng.standard_normal(grey.shape, np.float32), 0.5)
    exposed = (grey > 0) & (grey < 255)  # Clipped pixels have lost their noise.
    tile *= min(_roughness(grey, exposed) / (_roughness(tile, exposed) + 1e-6), _STRONGEST_GRAIN)
    return cv2.copyMakeBorder(tile, 0, height - len(tile), 0, width - tile.shape[1], cv2.BORDER_WRAP)


def _roughness(grey: np.ndarray, where: Mask) -> float:
    """The mixed second derivative is blind to straight edges and to grinding marks along an axis."""
    return quantile(np.abs(cv2.Sobel(grey, -1, 2, 2))[where], 0.5)
