"""Fit the motion between two grey pictures of one size by robust Gauss-Newton steps.

A motion is a 2 x n x n array: for x and for y, the weights of the products of `basis` down and across.
It says how far from each source pixel the edit shows the same point, as a fraction of the width or height.
The first 2 x 2 weights are the framing (shift, zoom, rotation); the others are a slight, smooth warp.
"""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from mirage_ds.arrays import Floats, Shape, blur, displace, fitted, resize

Motion = NDArray[np.float64]

BUMPS = 8
TERMS = 2 + BUMPS
WARP_LIMIT = 0.008
"""An editor's warp stays below this fraction of the picture. What moves further is a bent part."""
GRAIN = 1.5
"""Contrast, in grey levels, below which a surface counts as blank."""


def framing(zoom_x: float = 1, zoom_y: float = 1, shift_x: float = 0, shift_y: float = 0) -> Motion:
    motion = np.zeros((2, TERMS, TERMS))
    motion[0, 0, :2] = shift_x, zoom_x - 1
    motion[1, :2, 0] = shift_y, zoom_y - 1
    return motion


@lru_cache(64)
def basis(length: int) -> Floats:
    """For each position along one axis: 1, its offset from the middle, and a row of smooth bumps."""
    offset = (np.arange(length)[:, None] + 0.5) / length - 0.5
    bumps = np.exp(-0.5 * ((offset - np.linspace(-0.5, 0.5, BUMPS)) * (BUMPS - 1) / 0.8) ** 2)
    # Rounding removes denormal numbers, which are very slow to multiply.
    return np.hstack([np.ones_like(offset), offset, bumps.round(6)]).astype(np.float32)


def field(motion: Motion, shape: Shape) -> tuple[Floats, Floats]:
    """The motion of every pixel along x and y, in pixels."""
    down, across = basis(shape[0]), basis(shape[1])
    weights = motion.astype(np.float32)
    moves = down[:, :2] @ weights[:, :2, :2] @ across[:, :2].T
    if weights[:, 2:, 2:].any():
        moves += (down[:, 2:] @ weights[:, 2:, 2:] @ across[:, 2:].T).clip(-WARP_LIMIT, WARP_LIMIT)
    return moves[0] * shape[1], moves[1] * shape[0]


def covered(dx: Floats, dy: Floats) -> NDArray[np.bool_]:
    """The pixels whose match lies inside the edit."""
    height, width = dx.shape
    x, y = dx + np.arange(width, dtype=np.float32), dy + np.arange(height, dtype=np.float32)[:, None]
    return (x >= -0.5) & (x <= width - 0.5) & (y >= -0.5) & (y <= height - 0.5)


def structure(picture: Floats) -> Floats:
    """Edges and texture at about unit strength whatever the tone; near zero where the picture is blank."""
    band = blur(picture, 0.9) - blur(picture, 3)
    return band / np.sqrt(blur(band * band, 3) + GRAIN**2)


@dataclass(frozen=True)
class Level:
    """The structure of both pictures at one size."""

    source: Floats
    edited: Floats

    @classmethod
    def at(cls, source: Floats, edited: Floats, side: float) -> "Level":
        # Whole cells average many times faster.
        shape = fitted(source.shape, side, 16)
        return cls(structure(resize(source, shape)), structure(resize(edited, shape)))

    def cells(self, values: Floats) -> Floats:
        """Means over square cells, at most about a thousand of them."""
        return resize(values, self.grid).ravel()

    @cached_property
    def grid(self) -> Shape:
        cell = 16 if self.source.size > 256**2 else 8
        return tuple(length // cell for length in self.source.shape)

    def moved(self, motion: Motion) -> tuple[Floats, Floats]:
        """The edit in the source's frame, and 1 where it has data."""
        dx, dy = field(motion, self.source.shape)
        return displace(self.edited, dx, dy, cv2.INTER_LINEAR), covered(dx, dy).astype(np.float32)

    def agreement(self, motion: Motion) -> float:
        """The share of the source's structure that the moved edit shows too: 1 for all, 0 by chance."""
        likeness, detail = self.likeness(motion)
        return float((likeness * detail).sum() / (detail.sum() + 1e-6))

    def likeness(self, motion: Motion) -> tuple[Floats, Floats]:
        """For each cell, the correlation of the pictures, and the source's structure that the edit covers."""
        moved, inside = self.moved(motion)
        ours, theirs, both = (
            self.cells(inside * a * b)
            for a, b in ((self.source, self.source), (moved, moved), (self.source, moved))
        )
        return both / np.sqrt(ours * theirs + 1e-6), ours

    def refine(self, motion: Motion, steps: int, *, turn: bool = False, warp: bool = False) -> Motion:
        """Improve shift and zoom, and if asked the rotation and the warp."""
        height, width = self.source.shape
        spread = _spread(turn, warp)
        free = spread > 0
        terms = np.kron(*(basis(length)[:, : free.shape[1]] for length in self.grid)).astype(np.float64)
        along_x, along_y = terms[:, free[0].ravel()] * width, terms[:, free[1].ravel()] * height
        motion = motion.copy()
        weights = motion[:, : free.shape[1], : free.shape[1]]
        for _ in range(steps):
            moved, inside = self.moved(motion)
            error, middle = (moved - self.source) * inside, (moved + self.source) / 2
            gx, gy = (cv2.Sobel(middle, -1, *axis, ksize=1, scale=0.5) * inside for axis in ((1, 0), (0, 1)))
            # A cell that does not match, such as a defect, has almost no say.
            misfit = self.cells(error * error) / (self.cells(middle * middle) + 0.02)
            trust = 1 / (0.05 + misfit) / (1 + misfit * misfit)
            xx, xy, yy, ex, ey = (
                (trust * self.cells(a * b))[:, None]
                for a, b in ((gx, gx), (gx, gy), (gy, gy), (gx, error), (gy, error))
            )
            cross = along_x.T @ (xy * along_y)
            normal = np.block([[along_x.T @ (xx * along_x), cross], [cross.T, along_y.T @ (yy * along_y)]])
            slope = np.vstack([along_x.T @ ex, along_y.T @ ey]).ravel()
            # The prior holds still what the picture does not fix: a round part's turn, a stripe's slide.
            prior = spread[free] ** -2
            step = np.linalg.solve(normal + np.diag(prior), slope + prior * weights[free])
            weights[free] -= step
            if np.abs(step).max() * max(height, width) < 0.05:
                break
        return motion


@cache
def _spread(turn: bool, warp: bool) -> Motion:
    """How large each weight is expected to be; 0 for those that stay as they are."""
    spread = framing(1.03, 1.03, 0.03, 0.03)
    spread[0, 1, 0] = spread[1, 0, 1] = 0.03 * turn
    spread[:, 2:, 2:] = 0.0012
    return spread if warp else spread[:, :2, :2]
