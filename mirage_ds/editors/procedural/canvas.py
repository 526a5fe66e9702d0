"""The window that one defect is drawn in."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from mirage_ds.arrays import blur, quantile
from mirage_ds.editors.procedural.sites import Site

Field = np.ndarray
"""A float32 value for each pixel of the canvas."""
Flow = np.ndarray
"""For each pixel, the x and y offset of the place that it shows."""
Colour = np.ndarray
"""RGB from 0 to 255: one colour, or one for each pixel."""
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Unfit(Exception):
    """The product has nothing at this place that the defect could happen to."""


def channels(values: Field) -> np.ndarray:
    """Three equal channels. Broadcasting over a last axis of three is several times slower."""
    return cv2.cvtColor(values.astype(np.float32, copy=False), cv2.COLOR_GRAY2RGB)


def spread(picture: np.ndarray, known: Field, sigma: float) -> np.ndarray:
    """The picture's colours where it is `known`, smoothed, and carried into the rest."""
    weighted = picture * channels(known)
    total, weight = (blur(each, sigma) + 0.02 * blur(each, 4 * sigma) for each in (weighted, known))
    mean = np.array(cv2.sumElems(weighted)[:3], np.float32) / (float(known.sum()) + 1e-6)
    return (total + 1e-5 * mean) / channels(weight + 1e-5)


@dataclass
class Canvas:
    """A defect is recorded as copies from elsewhere in the photo, and then `* keep + add`.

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
    blur: float
    """The sigma of the photo's sharpest edges."""
    outward: float
    """The direction from the centre across the nearest outline or rim, in radians."""
    site: Site
    light: float
    white: float
    """How bright a white object would be in this photo."""
    variation: float
    """By how many levels good parts differ here."""
    monochrome: bool
    pigment: Colour | None
    """The colour that the defect's name asks for."""
    look: Callable[[Flow], np.ndarray]
    """What the whole photo shows at the end of a flow."""
    clearing: Callable[[], tuple[np.ndarray, float]]
    """The centre and the half side of a square of bare ground, somewhere in the photo."""
    copies: list[tuple[Field, Flow]] = field(default_factory=list)
    gone: Field | None = None
    """Where the ground now shows in place of the product."""
    moved_piece: Field | None = None
    """Where a bent end or a second part lies. All of it is the defect, however little has changed."""
    base: np.ndarray = field(init=False)
    """The photo with the copies on it."""
    keep: np.ndarray = field(init=False)
    add: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        self.base, self.keep, self.add = self.photo, np.ones_like(self.photo), np.zeros_like(self.photo)

    @property
    def shape(self) -> tuple[int, int]:
        return self.photo.shape[0], self.photo.shape[1]

    @property
    def at_rim(self) -> bool:
        return self.site in (Site.END, Site.OUTLINE, Site.RIM)

    @cached_property
    def detail(self) -> Field:
        """By how many levels each pixel stands out from its neighbours."""
        grey = self.photo[..., 1].copy()
        return np.abs(grey - blur(grey, 2 * self.hair))

    @cached_property
    def grain(self) -> float:
        """The strength of the surface's fine texture, in levels."""
        return 1.5 * quantile(self.detail[self.product > 0.9], 0.5)

    def grid(self) -> np.ndarray:
        """Each pixel's x and y."""
        return np.stack(list(np.indices(self.shape, np.float32)[::-1]), axis=2)

    def axes(self, angle: float) -> tuple[Field, Field]:
        """Each pixel's offset from the centre along `angle` and across it, in radii."""
        x = (np.arange(self.shape[1], dtype=np.float32) - float(self.centre[0]))[None] / self.radius
        y = (np.arange(self.shape[0], dtype=np.float32) - float(self.centre[1]))[:, None] / self.radius
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        return x * cos + y * sin, y * cos - x * sin

    def moved(self, values: Field, flow: Flow) -> Field:
        return cv2.remap(values, (self.grid() + flow).astype(np.float32), None, cv2.INTER_LINEAR)

    def mean(self, weight: Field) -> Colour:
        """The photo's colour under `weight`."""
        total = np.array(cv2.sumElems(self.photo * channels(weight + 1e-6))[:3], np.float32)
        return total / float((weight + 1e-6).sum())

    def colour(self, rgb: np.ndarray | tuple[float, ...]) -> Colour:
        """`rgb` as this camera records it."""
        values = np.asarray(rgb, np.float32)
        return np.full(3, values @ LUMA, np.float32) if self.monochrome else values

    def copy(self, alpha: Field, flow: Flow) -> np.ndarray:
        """Show the photo's own pixels from elsewhere, over whatever is drawn. Returns those pixels."""
        alpha, flow = alpha.astype(np.float32), flow.astype(np.float32)
        shown, opacity = self.look(flow), channels(alpha)
        self.copies.append((alpha, flow))
        self.base = self.base + (shown - self.base) * opacity
        self.keep += (1 - self.keep) * opacity
        self.add *= 1 - opacity
        return shown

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
        factor = np.maximum(1 + _times(channels(amount), self._absorption), 0.05)
        self.keep *= factor
        self.add = self.add * factor + channels(np.maximum(amount, 0) * (10 + 0.1 * self.white))

    @cached_property
    def _absorption(self) -> Colour:
        """A hollow is lit by its own walls, so its colour deepens instead of turning grey."""
        surface = self.mean(self.product) + 30
        absorbed = 1 + 3 * (1 - surface / surface.max())
        return absorbed / absorbed.mean()

    def deepen(self, factor: np.ndarray | float) -> None:
        """Scale the change of colour. Copies stay as they are."""
        self.keep, self.add = np.maximum(1 + (self.keep - 1) * factor, 0), self.add * factor

    def fade(self, strength: Field | float) -> None:
        """Keep only this share of the drawing."""
        factor = channels(strength) if isinstance(strength, np.ndarray) else strength
        self.deepen(factor)
        self.base = self.photo + (self.base - self.photo) * factor
        self.copies = [(alpha * strength, flow) for alpha, flow in self.copies]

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
