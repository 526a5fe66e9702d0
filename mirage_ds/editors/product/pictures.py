"""Small copies of photos, and operations on their masks."""

import cv2
import numpy as np

from mirage_ds.arrays import rgb
from mirage_ds.types import Mask, Pixels

SIDE = 160


def shrink(picture: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize to (width, height) from about 16 source pixels each, so that a huge photo costs no more."""
    if picture.shape[1] > 2 * size[0]:
        picture = cv2.resize(picture, (2 * size[0], 2 * size[1]), interpolation=cv2.INTER_LINEAR)
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def reduced(photo: Pixels, side: int) -> Pixels:
    """An RGB copy of the same shape with at most about `side` x `side` pixels."""
    height, width = photo.shape[:2]
    scale = min(1.0, side / np.sqrt(height * width))
    return rgb(shrink(photo, (max(1, round(width * scale)), max(1, round(height * scale)))))


def square(photo: Pixels) -> Pixels:
    """The photo as the finder sees it."""
    return rgb(shrink(photo, (SIDE, SIDE)))


def resize_mask(mask: Mask, shape: tuple[int, ...]) -> Mask:
    """Resize with a smooth outline."""
    return cv2.resize(mask.astype(np.uint8) * 255, (shape[1], shape[0])) > 127


def blur(values: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur whose cost does not grow with sigma."""
    if sigma < 0.15:
        return values.copy()
    if sigma < 4:
        return cv2.GaussianBlur(values, (0, 0), sigma)
    height, width = values.shape[:2]
    size = (max(1, round(2 * width / sigma)), max(1, round(2 * height / sigma)))
    small = cv2.resize(values, size, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), 1.9), (width, height))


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


def quantile(values: np.ndarray, share: float) -> float:
    """Of about a thousand of the values, which is several times faster; 0 where there are none."""
    sample = np.sort(values.ravel()[:: 1 + 2 * (values.size // 2000)])
    return float(sample[round(share * (len(sample) - 1))]) if len(sample) else 0.0
