"""The parts of a product: what nearly every good photo shows, equally often, with an outline of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import mode
from typing import Self

import cv2
import numpy as np

from mirage_ds.arrays import Floats, reduced, side_of
from mirage_ds.editors.parts.clusters import Clusters, Glimpse
from mirage_ds.editors.parts.cutting import MOST_JOINT, Outline, Piece, cut
from mirage_ds.editors.product.finder import ProductFinder
from mirage_ds.editors.product.network import SIDE
from mirage_ds.iterating import in_parallel
from mirage_ds.morphology import grown, pieces
from mirage_ds.types import Mask, Pixels

FEWEST_PHOTOS = 4
_LARGEST = 0.5
"""Of the product. Anything larger is the product itself."""
_ALIKE = 0.18
"""Two outlines of one part differ by no more than this share in length, width and area."""


@dataclass(frozen=True, eq=False)
class Part:
    piece: Piece
    place: Mask
    """At the size of `Sight.material`."""
    loose: bool
    """Whether it lies on the ground by itself."""
    holds: bool
    """Whether the product would fall apart without it."""
    shape: Floats
    """The logarithms of its size, width and length, as shares of the photo's side."""

    @classmethod
    def of(cls, piece: Piece, material: Mask) -> Self:
        place = piece.mask(material.shape)
        rest = material & ~grown(place, 2)
        before, after = (np.sum(pieces(each)[1] > 0.03 * place.sum() + 4) for each in (material, rest))
        spreads = np.linalg.eigvalsh(np.cov(np.nonzero(piece.body), bias=True)) / piece.body.sum()
        shape = np.log(np.sqrt([1, *spreads]) * piece.size / side_of(piece.photo.shape) + 1e-6)
        return cls(piece, place, bool(after < before), bool(after > before), shape)

    def crosses(self, other: "Part") -> bool:
        """Parts lie apart, or one lies within a much larger one, as a picture does on a label."""
        small, large = sorted(cv2.countNonZero(each.place.view(np.uint8)) for each in (self, other))
        both = np.count_nonzero(self.place & other.place)
        return both > 0.25 * small and (both < 0.9 * small or small > 0.5 * large)


class Sight:
    """One photo, as far as parts are concerned."""

    def __init__(self, photo: Pixels, finder: ProductFinder) -> None:
        small = reduced(photo, SIDE)
        self.photo, self.material = photo, finder.material(small, small.shape)
        self.glimpse, self._small = Glimpse.of(photo, finder.find(small)), small

    def parts(self, spots: Sequence[Mask], outline: Outline) -> list[Part]:
        material, slack = self.material, self.glimpse.patch / 2
        near = [spot for spot in spots if material[spot].mean() > 0.15]
        found = (piece for spot in near for piece in cut(self.photo, material, spot, slack, outline))
        return list(filter(self._may_be, (Part.of(piece, material) for piece in found)))

    def _may_be(self, part: Part) -> bool:
        """Neither an opening in the product nor all of it is a part, nor a stretch between two others."""
        if not 0.6 * part.place.sum() < self.material[part.place].sum() < _LARGEST * self.material.sum():
            return False
        if part.holds and part.piece.joint > MOST_JOINT / 2:
            return False
        ground = self._small[grown(self.material, 6) & ~grown(self.material, 2)]
        return not len(ground) or abs(np.median(ground, 0) - part.piece.colour).max() > 15


@dataclass(frozen=True)
class _Sort:
    """The parts that one cluster shows."""

    cluster: int
    outline: Outline
    found: list[list[Part]]
    """In each photo that was learned from."""

    def among(self, parts: Sequence[Part]) -> list[Part]:
        """Those whose outline most photos confirm."""

        def is_usual(part: Part) -> bool:
            twins = [any(abs(it.shape - part.shape).max() < _ALIKE for it in each) for each in self.found]
            return 2 * sum(twins) >= len(twins)

        return list(filter(is_usual, parts))


@dataclass(frozen=True)
class Inventory:
    clusters: Clusters
    sorts: list[_Sort]
    seen: list[tuple[Sight, list[Part]]]
    """The photos that it was learned from."""

    @classmethod
    def learn(cls, sights: Sequence[Sight]) -> Self:
        clusters = Clusters.fit([sight.glimpse for sight in sights])
        steady = _steady([*in_parallel(clusters.spots, [sight.glimpse for sight in sights])])
        tries = [(*each, outline) for each in steady for outline in Outline]
        found = in_parallel(lambda it: _Sort(it[0], it[2], _outlined(sights, *it[1:])), tries)
        # Several clusters find the same part. The clearest outline wins, and a sort that adds little goes.
        usual = [(sort, [sort.among(each) for each in sort.found]) for sort in found if sort.found]
        usual = [each for each in usual if 2 * sum(map(bool, each[1])) >= len(sights)]
        usual.sort(key=lambda each: _doubt(*each))
        sorts, taken = [], [list[Part]() for _ in sights]
        for sort, parts in usual:
            new = [_beside(*each) for each in zip(parts, taken, strict=True)]
            if sum(map(bool, new)) > 0.3 * len(sights):
                sorts.append(sort)
                taken = [old + added for old, added in zip(taken, new, strict=True)]
        return cls(clusters, sorts, list(zip(sights, taken, strict=True)))

    def parts_of(self, photo: Pixels, finder: ProductFinder) -> list[Part]:
        for sight, parts in self.seen:
            if np.array_equal(sight.photo, photo):
                return parts
        sight = Sight(photo, finder)
        spots, found = self.clusters.spots(sight.glimpse), list[Part]()
        for sort in self.sorts:
            found += _beside(sort.among(sight.parts(spots[sort.cluster], sort.outline)), found)
        return found


def _doubt(sort: _Sort, usual: Sequence[Sequence[Part]]) -> tuple[bool, float]:
    """A limb's outline is only the finder's guess."""
    return sort.outline is Outline.LIMB, float(np.mean([part.piece.joint for each in usual for part in each]))


def _steady(photos: Sequence[list[list[Mask]]]) -> Iterator[tuple[int, Sequence[list[Mask]]]]:
    """The clusters that have as many places in nearly every photo, each with them. Repeats are left out."""
    earlier: list[Mask] = []
    for cluster, spots in enumerate(zip(*photos, strict=True)):
        counts = [len(each) for each in spots]
        if (usual := mode(counts)) and counts.count(usual) >= 0.8 * len(counts):
            joined = np.concatenate([np.any(each, axis=0).ravel() for each in spots if each])
            if not any(it.shape == joined.shape and np.sum(it ^ joined) < 0.2 * it.sum() for it in earlier):
                earlier.append(joined)
                yield cluster, spots


def _outlined(sights: Sequence[Sight], spots: Sequence[list[Mask]], outline: Outline) -> list[list[Part]]:
    """The parts in each photo, or nothing as soon as most photos have shown none."""
    found: list[list[Part]] = []
    for sight, places in zip(sights, spots, strict=True):
        found.append(sight.parts(places, outline))
        if len(found) - 2 > 2 * sum(map(bool, found)):
            return []
    return found


def _beside(parts: Sequence[Part], others: Sequence[Part]) -> list[Part]:
    return [part for part in parts if not any(map(part.crosses, others))]
