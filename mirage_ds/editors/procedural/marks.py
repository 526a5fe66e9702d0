"""Placing marks: draw one, check that it shows and fits the limits, and try again if not."""

from collections import Counter
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.arrays import blur, skimmed
from mirage_ds.editors.painter import Limits, Painting
from mirage_ds.editors.procedural import develop
from mirage_ds.editors.procedural.canvas import Canvas, Unfit
from mirage_ds.editors.procedural.kinds import Kind
from mirage_ds.editors.procedural.scene import Scene, Spot
from mirage_ds.editors.procedural.shapes import log_uniform
from mirage_ds.morphology import filled, resize_mask
from mirage_ds.types import Mask

TOO_FAINT = "it is too faint on this surface"
TOO_LARGE = "the area limit is too small for it"
OUTSIDE = "the region is too small or too narrow for it"
OFF_PRODUCT = "the product is too thin for it"
_LEAST_RADIUS = 2.0
_FURTHER_RADIUS = 0.12
"""Only a sample's first patch may be larger than this share of the part's size."""
_FAINT = 0.5
"""The share of marks that are toned down, at most to what just shows."""
_ALWAYS_VISIBLE = 36
"""A change of this many levels shows on any pattern."""
_WORTH_DEEPENING = 0.6
"""A mark with this much of the strength that it needs is made stronger, and not drawn again."""


class _Missed(Exception):
    def __init__(self, obstacle: str, resize: float = 1.0) -> None:
        self.obstacle, self.resize = obstacle, resize
        """By what factor to change the radius for the next try."""


@dataclass
class Marks:
    """The marks of one kind on one photo."""

    scene: Scene
    kind: Kind
    pigment: np.ndarray | None
    limits: Limits
    rng: Generator
    obstacles: Counter[str] = field(default_factory=Counter)
    """Why tries failed."""
    area: int = 0

    def __post_init__(self) -> None:
        self.painting = Painting(self.scene.photo.copy(), np.zeros(self.scene.photo.shape[:2], bool))

    def add(self, tries: int, wanted: float | None = None) -> bool:
        """Paint one mark, of about `wanted` pixels where that is given, unless every try fails."""
        kind, size = self.kind, self.scene.size
        low, high = (max(share * size, _LEAST_RADIUS) for share in kind.radius)
        room = self.limits.max_area * self.painting.mask.size - self.area
        if wanted is None:
            # A patch on a thin part is not much wider than the part.
            widest = min(1.3 * self.scene.girth, _FURTHER_RADIUS * size if self.area else high)
            widest = np.clip(widest, 2 * low, high) if kind.is_patch else high
            radius = log_uniform(self.rng, low, widest)
        else:
            radius = float(np.clip(np.sqrt(wanted / kind.bulk), _LEAST_RADIUS, 2 * high))
        radius = min(radius, np.sqrt(max(room, 0) / kind.bulk))
        for left in reversed(range(tries)):
            radius = float(np.clip(radius, _LEAST_RADIUS, max(2 * high, _LEAST_RADIUS)))
            try:
                self._try(radius, room, wanted, choosy=left >= tries // 3)
            except _Missed as missed:
                self.obstacles[missed.obstacle] += 1
                # A limb or a thin section takes a mark of its own size only.
                anew = missed.resize == 1 and kind.moves and wanted is None
                radius = log_uniform(self.rng, low, widest) if anew else radius * missed.resize
            else:
                return True
        return False

    def _try(self, radius: float, room: float, wanted: float | None, *, choosy: bool) -> None:
        """The last tries are not `choosy`: they settle for any size within the limits."""
        canvas, window, spot = self._draw(radius)
        if choosy and canvas.gone is not None and self.scene.falls_apart(window, canvas.gone):
            raise _Missed(OFF_PRODUCT, 0.8)
        if self.limits.roi is not None:
            self._confine(canvas, self.limits.roi[window])
        seen = self._visible(canvas, spot, choosy=choosy)
        if np.mean(canvas.product[seen] < 0.5) > self.kind.overhang:
            raise _Missed(OFF_PRODUCT, 0.85)
        pixels, taken = self.painting.image[window], self.painting.mask[window]
        mask = resize_mask(seen, pixels.shape)
        if (mask & taken).any():  # Marks that cross leave pinholes.
            mask |= filled(mask | taken, 12) & ~taken
        if self.limits.roi is not None:
            mask = develop.without_specks(mask & self.limits.roi[window])
        area = int(np.count_nonzero(mask & ~taken))
        if not area:
            raise _Missed(OUTSIDE)
        if area > room:
            raise _Missed(TOO_LARGE, max(0.3, 0.9 * (max(room, 0) / area) ** 0.6))
        if choosy and wanted is not None and not 0.6 < area / wanted < 1.7:
            raise _Missed(
                TOO_LARGE if area > wanted else TOO_FAINT, float(np.clip((wanted / area) ** 0.55, 0.4, 2.5))
            )
        cv2.copyTo(
            develop.develop(canvas, self.painting.image, window, self.rng), mask.view(np.uint8), pixels
        )
        taken |= mask
        self.area += area

    def _draw(self, radius: float) -> tuple[Canvas, develop.Window, Spot]:
        kind = self.kind
        missing = _Missed(f"the {'product' if self.limits.roi is None else 'region'} has no {kind.needs}")
        spots = (
            self.scene.pick(kind.sites[i], radius, self.rng) for i in self.rng.permutation(len(kind.sites))
        )
        if (spot := next(filter(None, spots), None)) is None:
            raise missing
        canvas, window = self.scene.canvas(self.painting.image, spot, kind.reach, self.pigment, self.rng)
        try:
            kind.draw(canvas, self.rng)
        except Unfit:
            raise missing from None
        develop.soften(canvas)
        return canvas, window, spot

    def _confine(self, canvas: Canvas, region: Mask) -> None:
        """A mark fades out towards the region's border. A part cannot, so it must fit as it is."""
        inside = skimmed(region.astype(np.float32), canvas.shape)
        change, _ = develop.change_of(canvas)
        if np.sum(change * inside) < (0.95 if self.kind.is_whole else 0.5) * change.sum():
            raise _Missed(OUTSIDE, 0.8)
        if not self.kind.is_whole:
            canvas.fade(np.clip(2 * blur(inside, 0.7 * canvas.hair) - 1, 0, 1))

    def _visible(self, canvas: Canvas, spot: Spot, *, choosy: bool) -> Mask:
        """Many marks are made fainter, but never so faint that good parts could look like that."""
        change, strength = develop.change_of(canvas)
        size = self.scene.size * canvas.radius / spot.radius
        share = np.count_nonzero(change > 0.3 * strength) / size**2
        least = _least_strength(canvas.variation, canvas.grain * choosy, share)
        shown = strength
        if self.kind.is_patch and choosy:  # Other grain in the same tone hardly shows.
            shown = develop.change_of(canvas, min(0.12 * canvas.radius, 0.006 * size))[1]
        if _WORTH_DEEPENING * least * choosy < shown < least and not self.kind.is_whole:
            canvas.deepen(min(2.5, 1.3 * least / shown))
            change, deeper = develop.change_of(canvas)
            shown, strength = shown * deeper / max(strength, 1), deeper
        if shown < least:
            raise _Missed(TOO_FAINT, 1.15)
        if self.rng.random() < _FAINT and not self.kind.moves:
            factor = log_uniform(self.rng, min(1, 1.25 * least / shown), 1)
            canvas.fade(factor)
            change, strength = change * factor, strength * factor
        seen = develop.visible(canvas, change, strength)
        if not seen.any():
            raise _Missed(TOO_FAINT)
        return seen


def _least_strength(variation: float, grain: float, share: float) -> float:
    """A speck must stand well clear of what good parts do; a large patch is seen at less."""
    margin = variation * float(np.interp(share, [0.001, 0.03], [2.5, 1]))
    usual = np.clip(variation + min(margin, 25), 4 * develop.FAINTEST, _ALWAYS_VISIBLE)
    # A grainy surface has strong specks of its own.
    return float(max(usual, 0.16 * grain / np.sqrt(share + 1e-6)))
