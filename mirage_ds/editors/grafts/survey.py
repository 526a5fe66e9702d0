"""A photo reduced to what tells one kind of place from another."""

import cv2
import numpy as np

from mirage_ds.align.template import placed, stretched
from mirage_ds.arrays import Floats, blur, fitted, glance, rgb, side_of
from mirage_ds.types import Mask, Pixels

_BORDER = 4
_OUTLINE = 40.0
"""Product against ground counts as a difference of this many levels."""
_TO_LIGHT_AND_HUES = np.array([[0.6, 0.6, 0.6], [0.7, -0.7, 0], [0.4, 0.4, -0.8]], np.float32)


class Survey:
    """Two small pictures of four channels each, on a scale on which more light adds an even level.

    `close` has the light, two hues and the product. `wide` is blurred, and has the light, how strong the
    edges are along their main direction and across it, and the product. `defects` do not count as edges.
    """

    def __init__(
        self, photo: Pixels, product: Mask, zoom: float, hues: bool, defects: Mask | None = None
    ) -> None:
        self.shape = fitted(photo.shape, np.clip(zoom * side_of(photo.shape), 8, 512))
        self.from_photo = placed(_BORDER, _BORDER) @ stretched(photo.shape, self.shape)
        self.product = self.of(product)
        self.near_product = cv2.dilate(self.product, np.ones((5, 5), np.uint8))
        logs = 70 * cv2.log(blur(rgb(glance(photo, self.shape)), 0.9) + 30)
        colours = cv2.transform(logs, _TO_LIGHT_AND_HUES * np.array([[1], [hues], [hues]], np.float32))
        light, *tints = cv2.split(cv2.copyMakeBorder(colours, *[_BORDER] * 4, cv2.BORDER_REPLICATE))
        outline = _OUTLINE * blur(self.product, 3)
        self.close = cv2.merge([light, *tints, (outline + _OUTLINE * blur(self.product, 1)) / 2])

        self.sound = (
            np.ones_like(light) if defects is None else (blur(self.of(defects), 0.8) < 0.1).astype(np.float32)
        )
        self.wide = cv2.merge([blur(light, 2), *_busyness(light, self.sound), outline])

    def of(self, mask: Mask) -> Floats:
        """A mask of the photo, from 0 to 1. It is 0 beyond the frame, which so counts as an edge."""
        return np.pad(glance(mask, self.shape), _BORDER)


def _busyness(light: Floats, sound: Floats) -> tuple[Floats, Floats]:
    """The roots of the structure tensor's eigenvalues. A shaft has only the first, and a thread has both."""
    x, y = (cv2.Sobel(light, -1, *order, scale=1 / 8) * sound for order in ((1, 0), (0, 1)))
    xx, yy, xy, weight = cv2.split(blur(cv2.merge([x * x, y * y, x * y, sound]), 3.5))
    mean, swing = (xx + yy) / 2, cv2.magnitude((xx - yy) / 2, xy)
    along, across = (np.sqrt(np.maximum(mean + sign * swing, 0) / (weight + 1e-3)) for sign in (1, -1))
    return 2 * along, 9 * across
