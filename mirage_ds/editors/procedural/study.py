"""What the good photos say about a product: its place, its light, its blur, and how much it varies."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mirage_ds.arrays import blur, reduced, rgb
from mirage_ds.editors.procedural.canvas import channels
from mirage_ds.editors.product.finder import ProductFinder, learn_product, sample_of
from mirage_ds.editors.product.network import square
from mirage_ds.types import Mask, Pixels

GRID = 96
"""The side of the maps that all photos of a product share, whatever their size."""


@dataclass(frozen=True)
class Study:
    finder: ProductFinder
    variation: np.ndarray
    """By how many levels good parts differ at each place."""
    light: float
    """The direction that light comes from, in radians."""
    blur: float
    """The sigma of the sharpest edges, in pixels."""
    specimens: tuple[Pixels, ...]
    """Small copies of a few photos, to try a kind of defect on."""


def study_photos(photos: Sequence[Pixels]) -> Study:
    squares, specimens, blurs = [], [], []
    for photo in sample_of(photos):
        squares.append(square(photo))
        specimens.append(reduced(photo, 256))
        blurs.append(_edge_blur(photo))
    finder = learn_product(squares)
    pictures = [
        cv2.resize(each, (GRID, GRID), interpolation=cv2.INTER_AREA).astype(np.float32) for each in squares
    ]
    places = [finder.material(each, (GRID, GRID)) for each in squares]
    inner = [cv2.erode(place.astype(np.float32), None) + 1e-4 for place in places]
    votes = np.mean(places, axis=0)
    light = _light(np.mean(pictures, axis=(0, 3)), votes >= votes.max() / 2)
    few = slice(None, None, 1 + len(squares) // 5)
    return Study(finder, _variation(pictures, inner), light, float(np.median(blurs)), tuple(specimens[few]))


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
    grey = cv2.cvtColor(rgb(photo[top : top + 512, left : left + 512]), cv2.COLOR_RGB2GRAY)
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
