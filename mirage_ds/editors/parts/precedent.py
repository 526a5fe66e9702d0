"""Whether the good photos rule a change out. What they cannot decide is never labelled."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from mirage_ds.arrays import Floats, blur, fitted, reduced, resize, rgb
from mirage_ds.editors.product.finder import ProductFinder
from mirage_ds.morphology import grown, resize_mask
from mirage_ds.types import Mask, Pixels

_SIDE = 128
_PLAY = 6
"""By how many pixels of a thumbnail a part may lie elsewhere on the product, and still be in its place."""
_TIMES, _LEVELS = 1.4, 7.0
"""A change is new if the nearest good photo is so many times as far as usual, and so many levels more."""
_FEWEST_ALIKE = 4


@dataclass(frozen=True)
class Thumbnail:
    picture: Floats
    middle: Floats
    """x, y of the product."""

    @classmethod
    def of(cls, photo: Pixels, shape: tuple[int, ...], finder: ProductFinder) -> Self:
        moments = cv2.moments(finder.material(reduced(photo, 2 * _SIDE), shape).view(np.uint8))
        return cls(_small(photo, shape), np.array([moments["m10"], moments["m01"]]) / (moments["m00"] + 1e-6))


class Precedent:
    def __init__(self, photos: Sequence[Pixels], finder: ProductFinder) -> None:
        self._shape, self._finder = fitted(photos[0].shape, _SIDE), finder
        self._photos = [Thumbnail.of(photo, self._shape, finder) for photo in photos]

    def never_shows(self, photo: Pixels, edited: Pixels, changed: Mask) -> bool:
        """At this place of the product. Where the good photos differ there anyway, nothing is new."""
        others = self._beside(photo)[1]
        before, after = (self._distances(each, others, changed) for each in (photo, edited))
        return len(others) > 2 and bool(after.min() > _TIMES * np.quantile(before, 0.15) + _LEVELS)

    def never_combines(self, photo: Pixels, edited: Pixels, changed: Mask) -> bool:
        """Whether the old and the new look each have their variant of the product, told apart by the rest."""
        own, others = self._beside(photo)
        before, after = (self._distances(each, others, changed) for each in (photo, edited))
        like_old, like_new = after > 1.2 * before + 2, before > 1.2 * after + 2
        if min(like_old.sum(), like_new.sum()) < _FEWEST_ALIKE:
            return False
        outside = ~grown(resize_mask(changed, self._shape), 3)
        # Colours tell variants apart, and edges would only tell poses apart.
        gaps = (np.abs(blur(each[_PLAY:-_PLAY, _PLAY:-_PLAY] - own, 3)).max(axis=2) for each in others)
        rest = np.array([each[outside].sum() for each in gaps])
        peers = np.argsort(rest)[: _FEWEST_ALIKE + 1]
        return bool(like_old[peers].all() and rest[like_new].min() > 1.5 * rest[peers].max())

    def _beside(self, photo: Pixels) -> tuple[Floats, list[Floats]]:
        """Its thumbnail, and the others with their product in the same place, in a margin of `_PLAY`."""
        own, size = Thumbnail.of(photo, self._shape, self._finder), np.add(self._shape[::-1], 2 * _PLAY)
        shifts = (np.c_[np.eye(2), (own.middle - each.middle).round() + _PLAY] for each in self._photos)
        return own.picture, [
            cv2.warpAffine(other.picture, shift, size, None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE)
            for other, shift in zip(self._photos, shifts, strict=True)
            if not np.array_equal(other.picture, own.picture)
        ]

    def _distances(self, photo: Pixels, others: Sequence[Floats], place: Mask) -> Floats:
        """In levels, from this place of the photo to the best match in each of the others."""
        area = (resize(place.view(np.uint8) * 255, self._shape) > 0).view(np.uint8)
        x, y, width, height = cv2.boundingRect(area)
        box = np.s_[y : y + height, x : x + width]
        crop, area = _small(photo, self._shape)[box], area[box]
        near = (each[y : y + height + 2 * _PLAY, x : x + width + 2 * _PLAY] for each in others)
        squares = np.array([cv2.matchTemplate(each, crop, cv2.TM_SQDIFF, None, area).min() for each in near])
        return np.asarray(np.sqrt(squares.clip(0) / (3 * area.sum())))


def _small(photo: Pixels, shape: tuple[int, ...]) -> Floats:
    return blur(rgb(resize(photo, shape)).astype(np.float32), 0.7)
