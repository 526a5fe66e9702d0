"""Where work format 1 placed the window of a large photo, which it did not store.

A reply is filed under the pixels that were sent, so any change here has those replies bought again.
"""

import cv2
import numpy as np

from mirage_ds.arrays import reduced
from mirage_ds.morphology import resize_mask
from mirage_ds.types import Mask, Pixels

_THUMBNAIL_SIDE = 128


def window_focus(photo: Pixels) -> Mask:
    """What stands out from a plain background; everything, where the product fills the frame."""
    return resize_mask(_segment(reduced(photo, _THUMBNAIL_SIDE)), photo.shape)


def _segment(small: Pixels) -> Mask:
    """`window_focus` for a thumbnail."""
    everything = np.ones(small.shape[:2], bool)
    if min(everything.shape) < 8:
        return everything
    distance, noise = _distance_from_background(cv2.GaussianBlur(small.astype(np.float32), (0, 0), 0.8))
    distinct = distance > max(3.5 * noise, 2.5)
    if distinct.mean() < 0.003:
        return everything
    # A share of the product's own contrast keeps soft shadows and vignetting out.
    marked = distance > max(3.5 * noise, 2.5, 0.22 * float(np.percentile(distance[distinct], 75)))
    found = _tidy(marked)
    if not 0.003 < found.mean() < 0.93 or _is_lattice(marked):
        return everything
    # A product ends in an edge. A patch of light on a surface fades out, and a texture has edges all over.
    square = np.ones((3, 3), np.uint8)
    outline = cv2.morphologyEx(found.astype(np.uint8), cv2.MORPH_GRADIENT, square) > 0
    step = cv2.morphologyEx(distance, cv2.MORPH_GRADIENT, square)
    edge = np.median(step[outline])
    sharp = edge > 0.2 * np.median(distance[found]) and edge > 4 * np.median(step[~found])
    return found if sharp else everything


def _is_lattice(found: Mask) -> bool:
    """Thin lines that run out of the frame on most sides, such as grout or a weave, pattern a surface."""
    sides = sum(bool(edge.any()) for edge in (found[0], found[-1], found[:, 0], found[:, -1]))
    depth = cv2.distanceTransform(found.astype(np.uint8), cv2.DIST_L2, 3)
    return sides >= 3 and bool(depth.max() < 0.06 * np.sqrt(found.size))


def _distance_from_background(picture: np.ndarray) -> tuple[np.ndarray, float]:
    """Each pixel's distance from a plane fitted to the frame's border, and the border's own scatter."""
    height, width = picture.shape[:2]
    y, x = np.mgrid[:height, :width].astype(np.float32)
    basis = np.dstack([np.ones_like(x), x / width, y / height])
    border = np.ones((height, width), bool)
    border[2:-2, 2:-2] = False
    colours, places = picture[border], basis[border]
    error = np.abs(colours - np.median(colours, axis=0)).max(axis=1)
    for _ in range(2):  # The product may cross the border, so the worst third is left out.
        kept = error <= np.percentile(error, 67)
        plane = np.linalg.lstsq(places[kept], colours[kept], rcond=None)[0]
        error = np.abs(colours - places @ plane).max(axis=1)
    red, green, blue = cv2.split(np.abs(picture - cv2.transform(basis, plane.T)))
    return np.maximum(np.maximum(red, green), blue), 1.48 * float(np.median(error))


def _tidy(found: Mask) -> Mask:
    """Drop dust, and fill small gaps. Large openings, such as a washer's, stay background."""
    closed = cv2.morphologyEx(found.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(closed)
    areas = stats[:, cv2.CC_STAT_AREA]
    areas[0] = 0
    parts = (areas > 0.1 * areas.max())[labels]
    _, labels, stats, _ = cv2.connectedComponentsWithStats((~parts).astype(np.uint8), connectivity=4)
    return parts | (stats[:, cv2.CC_STAT_AREA] < 0.03 * parts.sum())[labels]
