"""What a graft's label takes in. A depth counts pixels from an outline, and is negative outside it."""

import cv2
import numpy as np

from mirage_ds.arrays import Floats
from mirage_ds.morphology import pieces
from mirage_ds.types import Mask

_GLARING = 25.0


def signed_depth(mask: Mask) -> Floats:
    inside, outside = (
        cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 5).clip(0, max(mask.shape))
        for side in (mask, ~mask)
    )
    return np.where(mask, inside - 0.5, 0.5 - outside)


def with_remnants(depth: Floats, change: Floats, sound: Mask, ring: Mask, reach: float) -> Floats:
    """Take in what the graft would leave of a feature that it removes, such as the point of a broken tip."""
    halo = max(1.5, 0.15 * reach)
    least = np.max([_GLARING, 5 * np.median(change[ring]), 0.5 * np.percentile(change[depth > 0], 90)])
    glaring = (change > least) & sound & (depth < -halo)
    _, labels = cv2.connectedComponents(glaring.view(np.uint8))
    # What runs on beyond the ring is the part's own, which the real photo shows a little differently.
    ends = np.setdiff1d(labels[glaring & (depth > -halo - 1.5)], labels[depth < -reach])
    return np.maximum(depth, signed_depth(np.isin(labels, ends)) + 2 * halo + 0.5) if ends.size else depth


def with_part(depth: Floats, product: Mask, reach: float) -> Floats:
    """A part that is wrong as a whole replaces the good one, of which nothing may stick out."""
    _, labels = cv2.connectedComponents(product.astype(np.uint8))
    hidden = np.bincount(labels[(depth > 0) & product], minlength=1).argmax()
    return np.maximum(depth, signed_depth(product & (labels == hidden)) + 0.15 * reach)


def tightened(depth: Floats, oddness: Floats, reach: float) -> Floats:
    """Of a box, the part that stands out from the photo; the whole box, if nothing clearly does."""
    _, labels = cv2.connectedComponents(((oddness > 1.2) & (depth > 0)).view(np.uint8))
    clear = np.unique(labels[(oddness > 2.5) & (depth > 0)])
    if not clear.size:
        return depth
    return np.minimum(depth, signed_depth(np.isin(labels, clear)) + max(2, 0.25 * reach))


def solid(mask: Mask) -> Mask:
    """Without pinholes and specks."""
    least = min(0.05 * np.count_nonzero(mask), 0.002 * mask.size + 12)
    for _ in range(2):
        labels, areas = pieces(~mask)
        mask = ~mask & (areas >= least)[labels]
    return mask
