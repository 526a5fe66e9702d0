"""The painter's face to the pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice

import numpy as np
from numpy.random import Generator

from mirage_ds.editors.painter import Limits, Painting
from mirage_ds.editors.procedural.finish import Finish
from mirage_ds.editors.procedural.kinds import KINDS, Kind
from mirage_ds.editors.procedural.marks import Marks
from mirage_ds.editors.procedural.naming import kind_of, pigment_of
from mirage_ds.editors.procedural.scene import Scene
from mirage_ds.editors.procedural.sites import Site
from mirage_ds.editors.procedural.study import Study, study_photos
from mirage_ds.errors import MirageError
from mirage_ds.types import Defect, Pixels, Place, Reason, Rejected

_TRIES = 20
_MOST_MARKS = 24
_LIKE_EXAMPLES = 0.85
"""The share of samples that take their size from the user's real defects."""


class Procedural:
    name = "procedural"
    runs_on = Place.CPU
    defects = tuple(Defect(name=kind.name, description=kind.description, share=kind.share) for kind in KINDS)

    def can_paint(self, defect: Defect) -> bool:
        return kind_of(defect) is not None

    def can_paint_in_region(self, defect: Defect) -> bool:
        """For an entry with a region of its own, which shows the part that its name speaks of."""
        return kind_of(defect, in_region=True) is not None

    def study(self, photos: Sequence[Pixels]) -> "ProceduralBrush":
        return ProceduralBrush(study_photos(photos))


@dataclass(frozen=True)
class ProceduralBrush:
    study: Study

    def paint(self, source: Pixels, defect: Defect, limits: Limits, rng: Generator) -> Painting:
        kind = _kind(defect, in_region=limits.roi is not None)
        marks = Marks(Scene(source, self.study, limits), kind, pigment_of(defect), limits, rng)
        pixels = marks.painting.mask.size
        least, wanted = max(1.0, limits.min_area * pixels), None
        if limits.areas and rng.random() < _LIKE_EXAMPLES:
            like = rng.choice(limits.areas) * rng.lognormal(0, 0.35)
            wanted = float(np.clip(like, 1.3 * limits.min_area, 0.8 * limits.max_area)) * pixels
        elif limits.min_area and rng.random() < 0.7:
            wanted = min(rng.uniform(1.3, 2.5) * least, (least + limits.max_area * pixels) / 2)
        if not marks.scene.region.any():
            raise Rejected(Reason.NO_PLACE, "the region is empty")
        if not marks.add(_TRIES, wanted):
            raise Rejected(Reason.NO_PLACE, marks.obstacles.most_common(1)[0][0])
        # A thin kind reaches a large area only in several marks.
        goal = max(least, 0.5 * (wanted or 0))
        for _ in range(_MOST_MARKS if marks.area < least else 4):
            if marks.area >= goal or not marks.add(_TRIES // 2, max(goal - marks.area, 0.3 * goal)):
                break
        if marks.area < least:
            raise Rejected(Reason.NO_PLACE, "the least area is too large for it")
        # Whatever harmed a part once has often done so twice.
        if wanted is None and not kind.structural:
            for _ in range(rng.choice(5, p=[0.05, 0.1, 0.25, 0.3, 0.3])):
                if marks.area < 0.008 * pixels:
                    marks.add(1)
        return marks.painting

    def suited(self, defects: Sequence[Defect]) -> tuple[Defect, ...]:
        """Those that make sense on this product, as often as it has them: metal wears, and glass breaks."""
        finish = self.study.finish
        typical = 3 if finish is Finish.METALLIC else 2  # Little else happens to metal.
        kinds = ((defect, _kind(defect, in_region=True)) for defect in defects)
        return tuple(
            defect.model_copy(update={"share": kind.share * (typical if finish in kind.typical_of else 1)})
            for defect, kind in kinds
            if finish in kind.finishes and self._has_place(kind)
        )

    def _has_place(self, kind: Kind) -> bool:
        if kind.structural:
            return self._has_pieces
        if Site.SURFACE in kind.sites or Site.DETAIL in kind.sites or self.study.finder.usual is not None:
            return True
        rims = (scene.sites.has_rims for scene in self._scenes)
        return Site.RIM in kind.sites and 2 * sum(rims) > len(self._scenes)

    @cached_property
    def _scenes(self) -> list[Scene]:
        return [Scene(photo, self.study, Limits()) for photo in self.study.specimens]

    @cached_property
    def _has_pieces(self) -> bool:
        """Whether a piece can be taken from most photos."""
        kind, rng = next(kind for kind in KINDS if kind.structural), np.random.default_rng(0)
        failures = 0
        for scene in islice(cycle(self._scenes), 4):
            failures += not Marks(scene, kind, None, Limits(), rng).add(_TRIES)
            if failures > 1:
                return False
        return True


def _kind(defect: Defect, *, in_region: bool) -> Kind:
    if (kind := kind_of(defect, in_region=in_region)) is None:
        names = ", ".join(kind.name for kind in KINDS)
        raise MirageError(f"The procedural editor cannot paint {defect.name!r}. It paints: {names}.")
    return kind
