"""Getting one part of a photo wrong, in a way that the good photos rule out."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.random import Generator

from mirage_ds.arrays import reduced
from mirage_ds.editors.painter import Limits, Painting
from mirage_ds.editors.parts.collage import Collage
from mirage_ds.editors.parts.cutting import Outline, cut
from mirage_ds.editors.parts.faults import Fault, Impossible, Stage
from mirage_ds.editors.parts.inventory import FEWEST_PHOTOS, Inventory, Part, Sight
from mirage_ds.editors.parts.precedent import Precedent
from mirage_ds.editors.product.finder import ProductFinder
from mirage_ds.editors.product.network import SIDE
from mirage_ds.iterating import in_parallel
from mirage_ds.morphology import filled, grown, resize_mask
from mirage_ds.runtime import shared
from mirage_ds.types import Pixels, Reason, Rejected

_TRIES = 10
_ON_PRODUCT = 0.58
_BUDGET = 60e6
"""The pixels that are decoded to see what the good photos allow."""


class Assembler:
    """It learns the parts when it is first asked, since that needs a model."""

    def __init__(self, photos: Sequence[Pixels], finder: ProductFinder) -> None:
        self._photos, self._finder = photos, finder
        self.has_learned = False
        self._inventory = shared(1)(self._learn)
        self._parts = shared(4)(self._find_parts)  # A build paints one photo's samples in a row.
        self._precedent = shared(1)(lambda: Precedent(self._affordable(), finder))

    def specimens(self) -> list[tuple[Pixels, list[Part]]]:
        """The photos that the parts were learned from, if there are any parts."""
        inventory = self._inventory()
        return [(sight.photo, parts) for sight, parts in inventory.seen] if inventory else []

    def paint(
        self, photo: Pixels, fault: Fault, limits: Limits, rng: Generator, *, named: bool = False
    ) -> Painting:
        """With `named`, the user has said that `limits.roi` shows a part, and that this is a fault of it."""
        small = reduced(photo, SIDE)
        material = self._finder.material(small, small.shape)
        parts = self._parts(photo.tobytes(), photo.shape)
        roi = None if limits.roi is None else resize_mask(limits.roi, material.shape)
        chosen = [part for part in parts if roi is None or roi[part.place].mean() > 0.8]
        counted = bool(chosen)
        if roi is not None and roi.any() and not chosen:
            chosen = [Part.of(each, material) for each in cut(photo, material, roi, 0, Outline.CONTRAST)]
        if not chosen:
            raise Rejected(
                Reason.NO_PLACE, f"no part was found in the {'photo' if roi is None else 'region'}"
            )
        proof = None if named else fault.proof or (None if counted else Precedent.never_shows)
        strangers = cache(lambda: [part for _, each in self.specimens() for part in each])
        obstacles = Counter[str]()
        # The clearer a part's outline, the sooner its turn.
        turns = np.argsort([rng.exponential() * (1 + 20 * part.piece.joint) for part in chosen])
        for number in np.resize(turns, min(_TRIES, 3 * len(chosen) + 2)):
            part, collage = chosen[number], Collage(photo)
            try:
                fault.apply(
                    Stage(collage, part, [it for it in parts if it is not part], strangers, material, rng)
                )
            except Impossible:
                obstacles["no part suits it"] += 1
                continue
            mask = filled(collage.mask, 12)
            obstacle = _obstacle(collage, limits, None if part.loose else grown(filled(material), 1))
            if not obstacle and proof and not proof(self._precedent(), photo, collage.image, mask):
                obstacle = "the good photos do not rule it out"
            if not obstacle:
                mask = mask if limits.roi is None else mask & limits.roi
                collage.image[~mask] = photo[~mask]
                return Painting(collage.image, mask)
            obstacles[obstacle] += 1
        raise Rejected(Reason.NO_PLACE, obstacles.most_common(1)[0][0])

    def _find_parts(self, pixels: bytes, shape: tuple[int, ...]) -> list[Part]:
        inventory, photo = self._inventory(), np.frombuffer(pixels, np.uint8).reshape(shape)
        return inventory.parts_of(photo, self._finder) if inventory else []

    def _learn(self) -> Inventory | None:
        if len(self._photos) < FEWEST_PHOTOS:
            return None
        inventory = Inventory.learn([*in_parallel(lambda it: Sight(it, self._finder), self._affordable(10))])
        self.has_learned = True
        return inventory if inventory.sorts else None

    def _affordable(self, most: int = 32) -> Sequence[Pixels]:
        """From all over the set, and fewer of large ones."""
        count = int(np.clip(_BUDGET / np.prod(self._photos[0].shape[:2]), 6, most))
        numbers = np.unique(np.linspace(0, len(self._photos) - 1, count).round().astype(int))
        return [self._photos[number] for number in numbers.tolist()]


def _obstacle(collage: Collage, limits: Limits, product: np.ndarray | None) -> str | None:
    mask = collage.mask
    if not collage.shows:
        return "it is too faint"
    if limits.roi is not None:
        # A part is taken with a margin, which a region that follows its outline cuts off at no harm.
        room = grown(resize_mask(limits.roi, (SIDE, SIDE)), 3)
        if resize_mask(room, mask.shape)[mask].mean() < 0.95:
            return "the region is too small or too narrow for it"
    if product is not None and resize_mask(product, mask.shape)[mask].mean() < _ON_PRODUCT:
        return "it would lie beside the product"
    if not limits.min_area <= mask.mean() <= limits.max_area:
        return "no part fits the area limits"
    return None
