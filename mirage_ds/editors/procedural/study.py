"""What the good photos say about a product: its place, its light, its blur, and how much it varies."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mirage_ds.editors.procedural.canvas import blur, channels
from mirage_ds.editors.product import as_rgb, resize_mask, segment, thumbnail
from mirage_ds.types import Mask, Pixels

GRID = 96
"""The side of the maps that all photos of a product share, whatever their size."""
_PIXEL_BUDGET = 12e6


@dataclass(frozen=True)
class Study:
    usual_place: Mask
    """Where most photos have the product. All true when it fills the frame."""
    variation: np.ndarray
    """By how many levels good parts differ at each place."""
    light: float
    """The direction that light comes from, in radians."""
    blur: float
    """The sigma of the sharpest edges, in pixels."""

    def locate(self, small: Pixels) -> Mask:
        """The product in one thumbnail. The set overrules a photo that is unclear on its own."""
        if not self.usual_place.all() and not (found := segment(small)).all():
            return found
        return resize_mask(self.usual_place, small.shape)


def study_photos(photos: Sequence[Pixels]) -> Study:
    """Reads up to 16 photos spread over the set, and fewer of large ones, since decoding is the cost."""
    first = photos[0]
    count = min(len(photos), int(np.clip(_PIXEL_BUDGET / (first.shape[0] * first.shape[1]), 3, 16)))
    pictures, places, blurs = [], [], []
    for index in np.linspace(0, len(photos) - 1, count).astype(int):
        photo = photos[int(index)] if index else first
        small = thumbnail(photo)
        pictures.append(cv2.resize(small, (GRID, GRID), interpolation=cv2.INTER_AREA).astype(np.float32))
        places.append(resize_mask(segment(small), (GRID, GRID)))
        blurs.append(_edge_blur(photo))
    outlined = [place for place in places if not place.all()]
    if 2 * len(outlined) > len(places):
        votes = np.mean(outlined, axis=0)
        usual = votes >= votes.max() / 2
    else:
        usual = np.ones((GRID, GRID), bool)
    inner = [cv2.erode((usual if usual.all() else place).astype(np.float32), None) + 1e-4 for place in places]
    light = _light(np.mean(pictures, axis=(0, 3)), usual)
    return Study(usual, _variation(pictures, inner), light, float(np.median(blurs)))


def _variation(pictures: list[np.ndarray], places: list[np.ndarray]) -> np.ndarray:
    """The local contrast on the product that the most similar other photo does not explain.

    Lighting is taken out first. Where photos are not registered, or there is one, that is all of the texture.
    """
    details = []
    for picture, place in zip(pictures, places, strict=True):
        weight = channels(place)
        fine, coarse = (blur(picture * weight, sigma) / blur(weight, sigma) for sigma in (0.7, 5))
        details.append((fine - coarse) * weight)
    total = np.zeros((GRID, GRID), np.float32)
    for detail, place in zip(details, places, strict=True):
        others = [np.zeros_like(detail), *(other for other in details if other is not detail)]
        nearest = min(others, key=lambda other: cv2.norm(detail, other, cv2.NORM_L1))
        total += np.abs(detail - nearest).mean(axis=2) * place
    return 1.25 * blur(total, 3) / blur(np.sum(places, axis=0), 3)  # 1.25 makes it a standard deviation.


def _light(grey: np.ndarray, product: Mask) -> float:
    """Towards the product's brighter side; from above where it has none."""
    y, x = np.nonzero(product)
    excess = grey[product] - grey[product].mean()
    return float(np.arctan2(np.mean(excess * (y - y.mean())) - 1, np.mean(excess * (x - x.mean()))))


def _edge_blur(photo: Pixels) -> float:
    """A known extra blur weakens a sharp edge more than a soft one."""
    top, left = (max(0, side // 2 - 256) for side in photo.shape[:2])
    grey = cv2.cvtColor(as_rgb(photo[top : top + 512, left : left + 512]), cv2.COLOR_RGB2GRAY)
    slopes = []
    for sigma in (0.8, 2.0):
        smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma)
        slopes.append(cv2.magnitude(cv2.Sobel(smooth, -1, 1, 0), cv2.Sobel(smooth, -1, 0, 1)))
    # The strongest edge may be an outline that is out of focus, so the sharpest of all clear ones counts.
    common, strongest = np.percentile(slopes[1][::3, ::3], [85, 99.9])
    if strongest < 12:  # No edge to judge by.
        return 0.5
    edges = slopes[1] >= max(common, 0.12 * strongest)
    ratio = max(float(np.percentile(slopes[0][edges] / (slopes[1][edges] + 1e-3), 95)) ** 2, 1.01)
    variance = (2.0**2 - ratio * 0.8**2) / (ratio - 1) - 0.5  # The Sobel filter has a blur of its own.
    return float(np.sqrt(np.clip(variance, 0.25, 6.0)))
