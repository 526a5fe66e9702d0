"""The painter's face to the pipeline."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, cycle, islice

import numpy as np
from numpy.random import Generator

from mirage_ds.editors.painter import Limits, Painting
from mirage_ds.editors.parts.assembler import Assembler
from mirage_ds.editors.parts.faults import FAULTS, Fault
from mirage_ds.editors.procedural.kinds import KINDS, Kind
from mirage_ds.editors.procedural.marks import Marks
from mirage_ds.editors.procedural.naming import kind_of, pigment_of
from mirage_ds.editors.procedural.scene import Scene
from mirage_ds.editors.procedural.sites import Site
from mirage_ds.editors.procedural.study import Study, study_photos
from mirage_ds.errors import MirageError
from mirage_ds.iterating import in_parallel
from mirage_ds.types import Defect, Mask, Pixels, Place, Reason, Rejected

_OFFERED: list[Kind | Fault] = [*(kind for kind in KINDS if not kind.on_request), *FAULTS]
_TRIES = 20
_MOST_MARKS = 24
_LIKE_EXAMPLES = 0.85
"""The share of samples that take their size from the user's real defects."""


class Procedural:
    name = "procedural"
    runs_on = Place.CPU
    defects = tuple(Defect(name=kind.name, description=kind.description) for kind in _OFFERED)

    def can_paint(self, defect: Defect) -> bool:
        return kind_of(defect) is not None

    def can_paint_in_region(self, defect: Defect) -> bool:
        """For an entry with a region of its own, which shows the part that its name speaks of."""
        return kind_of(defect, in_region=True) is not None

    def needs_parts(self, defect: Defect) -> bool:
        """Whether painting it loads a model."""
        return isinstance(kind_of(defect, in_region=True), Fault)

    def study(self, photos: Sequence[Pixels]) -> "ProceduralBrush":
        study = study_photos(photos)
        return ProceduralBrush(study, Assembler(photos, study.finder))


@dataclass(frozen=True)
class ProceduralBrush:
    study: Study
    assembler: Assembler

    def paint(self, source: Pixels, defect: Defect, limits: Limits, rng: Generator) -> Painting:
        kind = _kind(defect, in_region=limits.roi is not None)
        if isinstance(kind, Fault):
            return self.assembler.paint(source, kind, limits, rng, named=kind_of(defect) is not kind)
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
        if wanted is None and not kind.is_whole:
            for _ in range(rng.integers(10)):
                if marks.area < 0.025 * pixels:
                    marks.add(1)
        return marks.painting

    def suited(self, defects: Sequence[Defect]) -> tuple[Defect, ...]:
        """Those that find a place on most of a few photos."""
        return tuple(compress(defects, in_parallel(self._suits, defects)))

    def parts(self) -> list[tuple[Pixels, list[Mask]]]:
        """Some photos, each with the parts that were found in it. Empty until a defect has needed them."""
        specimens = self.assembler.specimens() if self.assembler.has_learned else []
        return [(photo, [part.place for part in parts]) for photo, parts in specimens]

    def _suits(self, defect: Defect) -> bool:
        kind = _kind(defect, in_region=True)
        if isinstance(kind, Fault):
            photos: Iterable[Pixels] = [photo for photo, _ in self.assembler.specimens()]
        elif Site.SURFACE in kind.sites and not kind.moves:
            return True
        else:
            photos = self.study.specimens
        rng = np.random.default_rng(0)
        return _mostly(
            partial(self.paint, photo, defect, Limits(), rng) for photo in islice(cycle(photos), 6)
        )


def _mostly(trials: Iterable[Callable[[], object]]) -> bool:
    """Whether three more succeed than fail, before two more have failed."""
    lead = 0
    for trial in trials:
        try:
            trial()
            lead += 1
        except Rejected:
            lead -= 1
        if lead in (3, -2):
            break
    return lead > 1


def _kind(defect: Defect, *, in_region: bool) -> Kind | Fault:
    if (kind := kind_of(defect, in_region=in_region)) is None:
        names = ", ".join(each.name for each in (*KINDS, *FAULTS))
        raise MirageError(f"The procedural editor cannot paint {defect.name!r}. It paints: {names}.")
    return kind
