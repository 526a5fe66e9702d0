"""Telling how a product that fills the frame has moved."""

import cv2
import numpy as np

from mirage_ds.align.template import SIMILARITY, Template, placed, points_in, scale_of, stretched
from mirage_ds.arrays import Floats, Shape, blur, fitted, glance

_SIDE = 112
_MARGIN = 0.22
"""The middle of the reference, less this share on each side, is looked for."""
_LEAST_LIKENESS = 0.6
_TURNS = np.linspace(0, 2 * np.pi, 32, endpoint=False)[1:]
_COST_OF_TURN = 0.12
"""Frames seldom turn, and many tries find chance likenesses, so a turn must fit this much better."""


class Surface:
    """`picture` is a grey thumbnail of a photo of `shape`."""

    def __init__(self, picture: Floats, shape: Shape) -> None:
        self._shape = shape[:2]
        self._look = _look(picture, fitted(shape, _SIDE))
        height, width = self._look.shape
        self._corner = left, top = int(_MARGIN * width), int(_MARGIN * height)
        self._middle = self._look[top : height - top, left : width - left]
        points = points_in(np.ones(self._middle.shape, bool), 1200)
        self._template = Template(self._look[..., None], placed(left, top), points)

    def find(self, picture: Floats, shape: Shape) -> Floats | None:
        """The placement from the reference photo to one of `shape`, or None if it shows other detail."""
        if self._template.variance < 0.01:
            return None
        # A photo of another size shows the same view at another resolution, or is another crop of it.
        whole = self._look.shape
        cropped = tuple(np.rint(np.multiply(whole, shape) / self._shape).astype(int).tolist())
        best, found = _LEAST_LIKENESS, None
        for size, turned in dict.fromkeys([(whole, False), (cropped, False), (whole, True)]):
            cost = _COST_OF_TURN * turned
            if (
                best + cost < 1
                and np.all(np.subtract(size, self._middle.shape) >= 0)
                and np.prod(size) < 6 * _SIDE**2
            ):
                look = _look(picture, size)
                start = self._turned(look) if turned else self._shifted(look)
                (fit,), (misfit,) = self._template.fit(look[..., None], start[None], SIMILARITY, 10)
                likeness = 1 - misfit / (2 * self._template.variance) - cost
                if likeness > best and 0.8 < scale_of(fit) < 1.25:
                    best, found = likeness, stretched(size, shape) @ fit
        to_middle = placed(*np.negative(self._corner)) @ stretched(self._shape, whole)
        return None if found is None else found @ to_middle

    def _shifted(self, look: Floats) -> Floats:
        likeness = cv2.matchTemplate(look, self._middle, cv2.TM_CCOEFF_NORMED)
        # A weave or a stripe fits in many places, and the nearest is taken.
        y, x = np.nonzero(1 - likeness <= 1.25 * max(1 - likeness.max(), 0) + 0.03)
        nearest = np.hypot(x - self._corner[0], y - self._corner[1]).argmin()
        return placed(x[nearest], y[nearest])

    def _turned(self, look: Floats) -> Floats:
        """The best start among all turns, searched at half the size."""
        half, middle = cv2.pyrDown(look), cv2.pyrDown(self._middle)
        centre = placed(*np.divide(half.shape[::-1], 2))
        turns = centre @ placed(turn=_TURNS) @ np.linalg.inv(centre)
        views = (
            cv2.warpAffine(half, turn[:2], half.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
            for turn in turns
        )
        likeness = np.array([cv2.matchTemplate(view, middle, cv2.TM_CCORR) for view in views])
        turn, y, x = np.unravel_index(likeness.argmax(), likeness.shape)
        return np.asarray(placed(scale=2) @ turns[turn] @ placed(x, y, scale=0.5))


def _look(picture: Floats, shape: Shape) -> Floats:
    """Detail of middling size, at one strength whatever the light."""
    small = np.log(glance(picture, shape) + 20)
    detail = blur(small, 1.0) - blur(small, 4)
    return np.asarray(detail / (np.sqrt(blur(detail**2, 8)) + 0.01))
