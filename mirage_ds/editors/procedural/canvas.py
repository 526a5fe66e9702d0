"""The window that one defect is drawn in."""

from dataclasses import dataclass, field

import cv2
import numpy as np

Field = np.ndarray
"""A float32 value for each pixel of the canvas."""
Colour = np.ndarray
"""RGB from 0 to 255: one colour, or one for each pixel."""
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def channels(values: Field) -> np.ndarray:
    """Three equal channels. Broadcasting over a last axis of three is several times slower."""
    return cv2.cvtColor(values.astype(np.float32, copy=False), cv2.COLOR_GRAY2RGB)


def blur(values: np.ndarray, sigma: float) -> np.ndarray:
    """A Gaussian blur whose cost does not grow with sigma."""
    if sigma < 4:
        return cv2.GaussianBlur(values, (0, 0), max(sigma, 0.1))
    height, width = values.shape[:2]
    size = (max(1, round(2 * width / sigma)), max(1, round(2 * height / sigma)))
    small = cv2.resize(values, size, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), 1.9), (width, height))


@dataclass
class Canvas:
    """A defect is recorded as `photo * keep + add`, after an optional warp.

    That form can be drawn small and applied to a photo of any size, whose own detail then shows through.
    """

    photo: np.ndarray
    product: Field
    centre: np.ndarray
    """x, y."""
    radius: float
    """How far the defect reaches from its centre."""
    hair: float
    """The width of a fine line on this product."""
    outward: float
    """The direction from the centre towards the product's nearest outline, in radians."""
    light: float
    white: float
    """How bright a white object would be in this photo."""
    monochrome: bool
    pigment: Colour | None
    """The colour that the defect's name asks for."""
    keep: np.ndarray = field(init=False)
    add: np.ndarray = field(init=False)
    flow: np.ndarray | None = None
    """For each pixel, the x and y offset of the place that it now shows."""

    def __post_init__(self) -> None:
        self.keep, self.add = np.ones_like(self.photo), np.zeros_like(self.photo)

    @property
    def shape(self) -> tuple[int, int]:
        return self.photo.shape[0], self.photo.shape[1]

    def axes(self, angle: float) -> tuple[Field, Field]:
        """Each pixel's offset from the centre along `angle` and across it, in radii."""
        x = (np.arange(self.shape[1], dtype=np.float32) - float(self.centre[0]))[None] / self.radius
        y = (np.arange(self.shape[0], dtype=np.float32) - float(self.centre[1]))[:, None] / self.radius
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        return x * cos + y * sin, y * cos - x * sin

    def warped(self, picture: np.ndarray) -> np.ndarray:
        """`picture`, which shows this window at any resolution, after the flow."""
        if self.flow is None:
            return picture
        height, width = picture.shape[:2]
        x, y = cv2.split(cv2.resize(self.flow * (width / self.shape[1]), (width, height)))
        x += np.arange(width, dtype=np.float32)
        y += np.arange(height, dtype=np.float32)[:, None]
        return cv2.remap(picture, x, y, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)

    def mean(self, weight: Field) -> Colour:
        """The photo's colour under `weight`."""
        total = np.array(cv2.sumElems(self.photo * channels(weight + 1e-6))[:3], np.float32)
        return total / float((weight + 1e-6).sum())

    def colour(self, rgb: np.ndarray | tuple[float, ...]) -> Colour:
        """`rgb` as this camera records it."""
        values = np.asarray(rgb, np.float32)
        return np.full(3, values @ LUMA, np.float32) if self.monochrome else values

    def cover(self, alpha: Field, colour: Colour, shading: Field | None = None) -> None:
        """Lay matter of `colour`, times `shading`, over the surface."""
        opacity = channels(np.clip(alpha, 0, 1))
        lit = opacity if shading is None else opacity * channels(np.maximum(shading, 0))
        clear = 1 - opacity
        self.keep *= clear
        self.add = self.add * clear + _times(lit, colour)

    def tint(self, alpha: Field, transmission: Colour) -> None:
        """Dye the surface: its texture stays."""
        factor = 1 + _times(channels(alpha), transmission - 1)
        self.keep *= factor
        self.add *= factor

    def shade(self, amount: Field) -> None:
        """Less light below 0, more above. Some of the gain is a reflection, which shows on black too."""
        factor = channels(np.maximum(1 + amount, 0.05))
        self.keep *= factor
        self.add = self.add * factor + channels(np.maximum(amount, 0) * (10 + 0.1 * self.white))

    def slope(self, height: Field) -> Field:
        """How much a relief faces the light, scaled so that its steepest part is 1 or -1."""
        facing = -cv2.Sobel(height, -1, 1, 0) * float(np.cos(self.light))
        facing -= cv2.Sobel(height, -1, 0, 1) * float(np.sin(self.light))
        return facing / (float(np.abs(facing).max()) + 1e-6)

    def cast_shadow(self, alpha: Field, distance: float, strength: float) -> None:
        shift = np.array([[1, 0, -distance * np.cos(self.light)], [0, 1, -distance * np.sin(self.light)]])
        self.shade(-strength * blur(cv2.warpAffine(alpha, shift, self.shape[::-1]), 0.6 * distance))


def _times(picture: np.ndarray, colour: Colour) -> np.ndarray:
    return cv2.transform(picture, np.diag(colour)) if colour.ndim == 1 else picture * colour
