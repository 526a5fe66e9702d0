"""The ground that parts lie on: its colour under uneven light, and how far each pixel is from it."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from mirage_ds.arrays import quantile
from mirage_ds.morphology import border, grown, morph, pieces
from mirage_ds.types import Mask

_GRID = 40
_POWERS = np.array([(i, j) for i in range(5) for j in range(5 - i)])
_ONES = np.ones((1, 3), np.float32)


@dataclass(frozen=True)
class Contrast:
    """A picture against its ground, in levels."""

    lighter: np.ndarray
    """The difference that more or less light would explain. It is negative in a shadow."""
    tinted: np.ndarray
    """The rest of the difference."""
    noise: tuple[float, float]
    """The ground's scatter in `lighter` and in `tinted`."""
    ground: np.ndarray
    """Its colour at each pixel."""

    @property
    def bare(self) -> Mask:
        """Where the picture is within the ground's own scatter."""
        return (np.abs(self.lighter) < 3 * self.noise[0]) & (self.tinted < 3 * self.noise[1])

    @property
    def dim(self) -> Mask:
        """Where the picture has the ground's hue, and is no lighter. Shadows take on some colour."""
        same_hue = self.tinted < 3 * self.noise[1] + 0.16 * np.abs(self.lighter)
        return same_hue & (self.lighter < 3 * self.noise[0])

    def island(self, parts: Mask) -> Mask:
        """A large, sharply outlined area with ground all round it, less any shadow of `parts`."""
        distance = cv2.magnitude(self.lighter, self.tinted)
        labels, areas = pieces(
            (np.abs(self.lighter) > 15 + 5 * self.noise[0]) | (self.tinted > 10 + 5 * self.noise[1])
        )
        found = labels == areas.argmax()
        share = areas.max() / found.size
        if share < 0.1 or found[border(found.shape)].any():
            return np.zeros_like(found)
        step = cv2.morphologyEx(distance, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
        if quantile(step[found & grown(~found, 1)], 0.5) < 0.5 * quantile(distance[found], 0.5):
            return np.zeros_like(found)
        dim = self.dim
        # No shadow is that much larger than what casts it.
        dark_plate = share > 0.2 and np.mean((dim & ~parts)[found]) > 0.55
        return found if dark_plate else morph(found & ~dim, cv2.MORPH_CLOSE, 1)

    def ground_among(self, parts: Mask) -> Mask:
        """What in `parts` looks like the ground, unless so much does that colour cannot tell them apart."""
        level, dim = cv2.transform(self.ground, _ONES / 3) + 4, self.dim
        # Where the parts are lighter than the ground, or of another hue, its shadows can be told too.
        shaded = dim & (self.lighter > -0.75 * level)
        for telling, alike in ((dim, shaded), (self.bare, self.bare)):
            if np.count_nonzero(telling & parts) < 0.45 * np.count_nonzero(parts):
                return alike & parts
        return np.zeros_like(parts)


def against_ground(picture: np.ndarray) -> Contrast:
    """The ground is the smooth field of colour that most of the frame's border lies on."""
    height, width = picture.shape[:2]
    samples = cv2.resize(picture, (_GRID, _GRID), interpolation=cv2.INTER_NEAREST_EXACT)
    field, plain = _fit(samples.reshape(-1, 3))
    ground = cv2.resize(np.clip(field, 0, 255).reshape(_GRID, _GRID, 3), (width, height))
    lighter, tinted = _split(picture, ground)
    scatter = _split(samples.reshape(-1, 1, 3)[plain], field[plain, None])
    noise = max(1.55 * quantile(np.abs(scatter[0]), 0.5), 0.8), max(1.2 * quantile(scatter[1], 0.5), 0.7)
    return Contrast(lighter, tinted, noise, ground)


def _split(picture: np.ndarray, ground: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    hue = np.maximum(ground, 0) + 4  # Black has no hue of its own.
    difference, mean = picture - ground, _ONES / 3
    level = np.sqrt(cv2.transform(hue * hue, mean))
    lighter = cv2.transform(difference * hue, mean) / level
    squared = cv2.transform(difference * difference, mean) - lighter * lighter
    return lighter, np.sqrt(np.maximum(squared, 0))


def _fit(colours: np.ndarray) -> tuple[np.ndarray, Mask]:
    """Start from the border's commonest colour, and take in whatever continues it smoothly."""
    edge = border((_GRID, _GRID)).ravel()
    apart = np.abs(colours[edge, None] - colours[None, edge][:, ::3]).sum(axis=2)
    error = np.abs(colours - colours[edge][::3][np.argmin(np.sort(apart, axis=0)[len(apart) // 3])]).sum(
        axis=1
    )
    plain = edge & (error <= quantile(error[edge], 0.5))
    for degree, among in ((1, edge), (2, edge), (2, edge), (2, True), (4, True), (4, True), (4, True)):
        basis, stiffness = _polynomials(degree)
        known = basis[plain]
        gram = cv2.mulTransposed(known, True)
        field = basis @ np.linalg.solve(gram + stiffness, known.T @ colours[plain])
        error = np.abs(colours - field) @ _ONES[0]
        # The scatter is read at the border, since a part may cover most of the rest.
        plain = among & (error <= 4 * quantile(error[plain & edge], 0.5) + 3)
    return field, plain


@lru_cache
def _polynomials(degree: int) -> tuple[np.ndarray, np.ndarray]:
    """Their values on the grid, and a penalty that keeps the field flat where a part hides the ground."""
    y, x = np.mgrid[-1 : 1 : _GRID * 1j, -1 : 1 : _GRID * 1j].reshape(2, -1, 1)
    powers = _POWERS[_POWERS.sum(axis=1) <= degree]
    stiffness = np.array([1e-4, 0.01, 0.05, 0.3, 0.3])[powers.sum(axis=1)]
    return (x ** powers[:, 0] * y ** powers[:, 1]).astype(np.float32), np.diag(stiffness).astype(np.float32)
