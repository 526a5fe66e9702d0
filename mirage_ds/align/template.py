"""Fitting a set of points from one picture onto another, from many starting placements at once.

A placement is a 3 x 3 matrix that takes (x, y, 1) of the template to the same of the other picture.
Arrays of placements have the shape n x 3 x 3. The cost depends on the points, not on the pictures' size.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from mirage_ds.arrays import Floats, Shape

_X, _Y, _XX, _XY, _YX, _YY = (np.eye(9, dtype=np.float32)[at].reshape(3, 3) for at in (2, 5, 0, 1, 3, 4))
SHIFT_AND_SCALE = np.stack([_X, _Y, _XX + _YY])
SIMILARITY = np.stack([_X, _Y, _XX + _YY, _YX - _XY])
AFFINE = np.stack([_X, _Y, _XX, _XY, _YX, _YY])
_DAMPING = 0.02


def placed(x: ArrayLike = 0, y: ArrayLike = 0, turn: ArrayLike = 0, scale: ArrayLike = 1) -> Floats:
    """Scale, turn by radians, then move the origin to (x, y). Arrays give an array of placements."""
    x, y, cos, sin = np.broadcast_arrays(
        x, y, np.multiply(scale, np.cos(turn)), np.multiply(scale, np.sin(turn))
    )
    zero = np.zeros_like(cos)
    entries = np.stack([cos, -sin, x, sin, cos, y, zero, zero, zero + 1], axis=-1)
    return entries.reshape(*cos.shape, 3, 3).astype(np.float32)


def stretched(before: Shape, after: Shape) -> Floats:
    """What resizing a picture from one height and width to another does to its pixels' centres."""
    across, down = after[1] / before[1], after[0] / before[0]
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]], np.float32)


def turn_of(placements: Floats) -> Floats:
    """The direction that the x axis is given, in radians from -pi to pi."""
    return np.asarray(np.arctan2(placements[..., 1, 0], placements[..., 0, 0]))


def scale_of(placements: Floats) -> Floats:
    return np.asarray(np.sqrt(np.abs(np.linalg.det(placements))))


def sample(picture: NDArray[Any], placements: Floats, points: Floats) -> NDArray[Any]:
    """The values at n x 2 points, a row for each placement. Beyond its frame a picture repeats its edge."""
    rows = np.vstack([points.T, np.ones(len(points))]).astype(np.float32)
    x, y = (placements[:, axis].astype(np.float32) @ rows for axis in (0, 1))
    return cv2.remap(picture, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def points_in(mask: NDArray[Any], most: int) -> Floats:
    """The (x, y) of up to `most` of a mask's pixels, spread over it, and the same ones each time."""
    points = np.argwhere(mask)[:, ::-1].astype(np.float32)
    if len(points) <= most:
        return points
    return points[
        ((np.arange(most) + np.random.default_rng(0).random(most)) * len(points) / most).astype(int)
    ]


class Template:
    """What a picture of several channels shows at some points.

    `origin` places the points in that picture. `forgiven` is, for each channel, the share of an even
    difference in level that does not count as misfit.
    """

    def __init__(self, picture: Floats, origin: Floats, points: Floats, forgiven: ArrayLike = 0) -> None:
        channels = picture.shape[2]
        self.points = points
        shares = np.full(len(points), 1 / len(points), np.float32)
        self._weights = np.repeat(shares, channels)
        self._means = np.kron(shares[:, None], np.eye(channels, dtype=np.float32))
        self._forgiven = np.broadcast_to(forgiven, channels).astype(np.float32)
        step = 1 / scale_of(origin)
        nudges = placed(*step * np.array([[0, 0.5, -0.5, 0, 0], [0, 0, 0, 0.5, -0.5]]))
        self._values, right, left, below, above = sample(picture, origin @ nudges, points).reshape(5, -1)
        self._slopes = np.stack([right - left, below - above]) / step
        self.variance = float(self._values**2 @ self._weights - np.sum((self._values @ self._means) ** 2))
        """The misfit of a blank picture of the right level."""

    def misfit(self, picture: Floats, placements: Floats) -> Floats:
        """The mean squared difference for each placement."""
        return self._cost(self._errors(picture, placements))

    def fit(self, picture: Floats, placements: Floats, moves: Floats, steps: int) -> tuple[Floats, Floats]:
        """Each placement improved by `moves`, with inverse compositional Gauss-Newton, and its misfit."""
        solver = self._solver(moves)
        best, least = placements.copy(), np.full(len(placements), np.inf, np.float32)
        for _ in range(steps + 1):
            errors = self._errors(picture, placements)
            cost = self._cost(errors)
            better = cost < least
            best[better], least[better] = placements[better], cost[better]
            step = (errors @ solver @ moves.reshape(-1, 9)).reshape(-1, 3, 3)
            placements = placements - placements @ step
        return best, least

    def _errors(self, picture: Floats, placements: Floats) -> Floats:
        return sample(picture, placements, self.points).reshape(len(placements), -1) - self._values

    def _cost(self, errors: Floats) -> Floats:
        return np.maximum(errors**2 @ self._weights - (errors @ self._means) ** 2 @ self._forgiven, 0)

    def _solver(self, moves: Floats) -> Floats:
        """The matrix that turns errors into amounts of each move. Moves that change nothing get none."""
        channels = len(self._forgiven)
        travel = moves[:, :2, :2] @ self.points.T + moves[:, :2, 2:]
        effects = (np.repeat(travel, channels, axis=2) * self._slopes).sum(axis=1)
        pull = effects * self._weights - (effects @ self._means * self._forgiven) @ self._means.T
        stiffness = _DAMPING * (self._slopes**2 @ self._weights).sum() + 1e-6
        damping = np.diag(stiffness * ((travel**2).sum(axis=1).mean(axis=1) + 1))
        return np.linalg.solve(pull @ effects.T + damping, pull).T.astype(np.float32)
