"""Which pixels a mask file marks, whatever values its maker chose for them."""

import numpy as np

from mirage_ds.sources.decode import Samples
from mirage_ds.types import Mask

MAX_CLASS_ID = 32
_FEW_LEVELS = 16
_FEW_PIXELS = 4
_VOID = (224, 224, 192)
"""The colour of index 255 in the masks of VOC and labelme, where it means "ignore"."""


def marked(levels: Samples, *, coloured: bool = False) -> Mask:
    """The region in a two-dimensional picture whose background is dark."""
    peak = levels.max()
    region = levels > 0
    if peak <= MAX_CLASS_ID or np.array_equal(region, levels == peak):
        return region
    region = levels > peak / 2
    values = np.unique(levels)
    if len(values) <= _FEW_LEVELS:
        # A dark level that fills an area or runs alone is a class; one that only outlines is a soft edge.
        for value in values[1:][values[1:] <= peak / 2]:
            level = levels == value
            region |= level if _fills_an_area(level) else _standing_alone(level, levels)
    elif coloured and values[0] == 0:
        region |= _standing_alone((levels > MAX_CLASS_ID) & ~region, levels)
    return region


def palette_levels(colours: Samples, indices: Samples) -> Samples:
    """The colours where they read as a mask (grey, or on black), else the indices, as class ids."""
    void = (indices == 255) & (colours == _VOID).all(axis=2, keepdims=True)
    colours, indices = colours * ~void, indices * ~void
    grey = (colours == colours[..., :1]).all()
    readable = colours.any() and (grey or not colours.any(axis=2).all())
    return colours if readable else np.asarray(indices > 0, np.uint8)


def layer_levels(levels: Samples, opacity: Samples) -> Samples:
    """Paint on a clear layer counts in any colour, unless the background is black rather than clear."""
    visible = opacity > 0
    shown = np.rint(levels * opacity)
    on_black = shown.any() and np.count_nonzero(visible & ~marked(shown)) > np.count_nonzero(~visible)
    return np.asarray(shown if on_black else np.rint(opacity * 255))


def _standing_alone(dark: Mask, levels: Samples) -> Mask:
    """Those connected parts of `dark` that have a few pixels with nothing brighter near them."""
    import cv2

    heights = levels.astype(np.float32)
    crests = dark & (cv2.dilate(heights, np.ones((5, 5), np.uint8)) == heights)
    count, parts = cv2.connectedComponents(np.ascontiguousarray(dark).view(np.uint8))
    tops = np.zeros(count, np.float32)
    np.maximum.at(tops, parts[crests], heights[crests])
    tops[np.bincount(parts[crests], minlength=count) < _FEW_PIXELS] = np.inf
    return np.asarray(heights > tops[parts] / 2)


def _fills_an_area(pixels: Mask) -> bool:
    """Whether any 3 x 3 square is wholly set."""
    rows = pixels[:-2] & pixels[1:-1] & pixels[2:]
    return bool((rows[:, :-2] & rows[:, 1:-1] & rows[:, 2:]).any())
