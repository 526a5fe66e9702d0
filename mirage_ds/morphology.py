"""Small operations on masks that the rest of the package shares."""

import cv2
import numpy as np

from mirage_ds.types import Mask


def resize_mask(mask: Mask, shape: tuple[int, ...]) -> Mask:
    """Resize with a smooth outline."""
    return cv2.resize(mask.astype(np.uint8) * 255, (shape[1], shape[0])) > 127


def morph(mask: Mask, operation: int, radius: float) -> Mask:
    """One of OpenCV's `MORPH_` operations, with a disc."""
    side = 2 * round(radius) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE if side > 3 else cv2.MORPH_RECT, (side, side))
    return cv2.morphologyEx(mask.astype(np.uint8), operation, disc) > 0


def grown(mask: Mask, radius: float) -> Mask:
    return morph(mask, cv2.MORPH_DILATE, radius)


def depth_in(mask: Mask) -> np.ndarray:
    """Each pixel's distance from the nearest one outside the mask."""
    return np.minimum(cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 3), max(mask.shape))


def pieces(mask: Mask, connectivity: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's connected piece, and each piece's area. Piece 0 is the rest, and has no area."""
    _, labels = cv2.connectedComponents(mask.astype(np.uint8), connectivity=connectivity)
    return labels, np.bincount(labels[mask], minlength=labels.max() + 1)


def count_in(labels: np.ndarray, where: Mask) -> np.ndarray:
    """How many pixels of each piece lie in `where`."""
    return np.bincount(labels[where], minlength=labels.max() + 1)


def border(shape: tuple[int, ...], width: int = 1) -> Mask:
    band = np.ones(shape[:2], bool)
    band[width:-width, width:-width] = False
    return band


def filled(mask: Mask, largest: float = np.inf) -> Mask:
    """The mask with its enclosed gaps of up to `largest` pixels."""
    labels, areas = pieces(~mask, 4)
    return mask | ((areas <= largest) & (count_in(labels, border(mask.shape)) == 0))[labels]
