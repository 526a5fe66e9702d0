"""Placing defects: draw one, check that it shows and fits the limits, and try again if not."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.editors.painter import Limits, Painting
from mirage_ds.editors.procedural.develop import FAINTEST, develop, soften, visible_change
from mirage_ds.editors.procedural.kinds import KINDS, Kind, kind_of, pigment_of
from mirage_ds.editors.procedural.scene import Scene
from mirage_ds.editors.procedural.study import Study, study_photos
from mirage_ds.editors.product import resize_mask
from mirage_ds.errors import MirageError
from mirage_ds.types import Defect, Mask, Pixels, Reason, Rejected

_TRIES = 16
_LEAST_RADIUS = 2.0


class Procedural:
    name = "procedural"
    defects = tuple(Defect(name=kind.name, description=kind.description) for kind in KINDS)

    def can_paint(self, defect: Defect) -> bool:
        return kind_of(defect) is not None

    def study(self, photos: Sequence[Pixels]) -> "ProceduralBrush":
        return ProceduralBrush(study_photos(photos))


@dataclass(frozen=True)
class ProceduralBrush:
    study: Study

    def paint(self, source: Pixels, defect: Defect, limits: Limits, rng: Generator) -> Painting:
        kind = kind_of(defect)
        if kind is None:
            names = ", ".join(kind.name for kind in KINDS)
            raise MirageError(f"The procedural editor cannot paint {defect.name!r}. It paints: {names}.")
        scene = Scene(source, self.study, limits.roi)
        painting = Painting(source.copy(), np.zeros(source.shape[:2], bool))
        pigment = pigment_of(defect)
        if not _add_mark(painting, scene, kind, pigment, limits, rng, _TRIES):
            raise Rejected(Reason.NO_PLACE, f"no visible {kind.name} fits the region and the area limits")
        # Whatever harmed a part once has often done so twice.
        for _ in range(rng.choice(3, p=[0.5, 0.3, 0.2])):
            if np.count_nonzero(painting.mask) < 0.04 * scene.size**2:
                _add_mark(painting, scene, kind, pigment, limits, rng, 1)
        return painting


def _add_mark(
    painting: Painting,
    scene: Scene,
    kind: Kind,
    pigment: np.ndarray | None,
    limits: Limits,
    rng: Generator,
    tries: int,
) -> bool:
    """Paint one mark in place, unless every try is too faint or breaks a limit."""
    taken = np.count_nonzero(painting.mask)
    least = max(1.0, limits.min_area * painting.mask.size - taken)
    most = limits.max_area * painting.mask.size - taken
    low, high = kind.radius
    radius = scene.size * low * (high / low) ** rng.beta(1.4, 1)
    point, seed = None, 0
    for _ in range(tries if most >= least else 0):
        if point is None:
            point, seed = scene.pick(kind.sites[rng.integers(len(kind.sites))], rng), int(rng.integers(2**63))
            if point is None:
                continue
        radius = float(np.clip(radius, _LEAST_RADIUS, 4 * scene.size + _LEAST_RADIUS))
        # A retry at another size repeats the same random draws, so that its area is predictable.
        draws = np.random.default_rng(seed)
        canvas, window = scene.canvas(painting.image, point, radius, pigment, draws)
        kind.draw(canvas, draws)
        soften(canvas, 0.8 * scene.study.blur * canvas.radius / radius)
        seen, strength = visible_change(canvas)
        pixels = painting.image[window]
        mask = resize_mask(seen, pixels.shape)
        drawn = np.count_nonzero(mask)
        if limits.roi is not None:
            mask &= limits.roi[window]
        area = np.count_nonzero(mask & ~painting.mask[window])
        if not drawn or strength < _least_strength(scene.variation(point), drawn / scene.size**2):
            point = None
        elif not area or least <= area < 0.8 * drawn:  # Cut off by the region, or on an earlier mark.
            point, radius = None, 0.65 * radius
        elif not least <= area <= most:
            target = np.clip(area, min(1.3 * least, (least + most) / 2), max(0.7 * most, (least + most) / 2))
            radius *= float(np.clip((target / area) ** 0.55, 0.1, 3))
            point = point if rng.random() < 0.8 else None
        else:
            _paste(pixels, develop(canvas, pixels, rng), mask)
            painting.mask[window] |= mask
            return True
    return False


def _least_strength(variation: float, share: float) -> float:
    """A speck must stand well clear of what good parts do; a large patch is seen at less."""
    return max(2.5 * FAINTEST, variation * float(np.interp(share, [0.001, 0.03], [3.5, 2])))


def _paste(pixels: Pixels, painted: Pixels, mask: Mask) -> None:
    cv2.copyTo(painted, mask.view(np.uint8), pixels)
