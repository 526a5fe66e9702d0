"""Grafting one real defect onto good photos."""

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.align.follow import Follower
from mirage_ds.align.template import scale_of
from mirage_ds.arrays import at_most, side_of
from mirage_ds.editors.grafts.blend import blend
from mirage_ds.editors.grafts.marks import marks_of
from mirage_ds.editors.grafts.places import Host, Place
from mirage_ds.editors.grafts.search import Search
from mirage_ds.editors.grafts.tones import colour_of
from mirage_ds.editors.painter import Limits, Painting
from mirage_ds.errors import MirageError
from mirage_ds.morphology import grown, morph, resize_mask
from mirage_ds.types import Mask, Pixels, Reason, Rejected

_SIZES = (0.75, 1.3)
_SIZES_TO_FIT_LIMITS = (0.4, 2.0)
_STRENGTHS = (0.6, 1.15)
_SEARCHES = 3
_BLENDS = 4
_MOST_MARKS = 8


class Grafter:
    """Made once from a real defect photo, its mask and its product. Several threads may call it at once."""

    def __init__(self, photo: Pixels, mask: Mask, product: Mask) -> None:
        if mask.shape != photo.shape[:2] or not mask.any():
            raise MirageError("A real defect needs a mask of its photo's size that marks at least one pixel.")
        self._shape = mask.shape
        self._follower = Follower(photo, product)
        self._places = [Place(mark, photo, mask, product) for mark in marks_of(photo, mask, product)]

    def graft(self, source: Pixels, product: Mask, limits: Limits, rng: Generator) -> Painting:
        """The same arguments give the same pixels. Raises `Rejected` where the defect finds no place."""
        painting = Painting(source.copy(), np.zeros(source.shape[:2], bool))
        host = self._host(source, product)
        least = max(1.0, limits.min_area * painting.mask.size)
        odds = np.sqrt([place.mark.area for place in self._places])
        order = rng.choice(len(odds), len(odds), replace=False, p=odds / odds.sum())
        why = "it is smaller than min_area allows"
        # Each further mark of the photo comes along half of the time, and more are added to reach `min_area`.
        failed: set[int] = set()
        for turn, index in enumerate(np.resize(order, _MOST_MARKS).tolist()):
            wanted = np.count_nonzero(painting.mask) < least or (turn < len(order) and rng.random() < 0.5)
            if wanted and index not in failed:
                try:
                    _add(painting, self._places[index], host, limits, rng)
                except Rejected as rejection:
                    failed.add(index)
                    why = why if painting.mask.any() else rejection.detail
        if np.count_nonzero(painting.mask) < least:
            raise Rejected(Reason.NO_PLACE, f"the real defect cannot be grafted: {why}")
        return painting

    def place_in(self, source: Pixels, product: Mask) -> Mask | None:
        """A generous area of the same kind as where the real defect lay, or None if `source` has none."""
        host, rng = self._host(source, product), np.random.default_rng(0)
        small = np.zeros(at_most(source.shape, 160), bool)
        zoom = np.divide(small.shape, source.shape[:2])[::-1]
        for place in self._places[:3]:
            fits = Search(place, host, None).run(1, rng, generous=True)
            points = (fits[:, :2, :2] @ place.mark.inside.T + fits[:, :2, 2:]).transpose(0, 2, 1) * zoom
            x, y = points.reshape(-1, 2).clip(0, np.subtract(small.shape[::-1], 1)).astype(int).T
            small[y, x] = True
        side = side_of(small.shape)
        area = (
            resize_mask(morph(grown(small, 0.03 * side), cv2.MORPH_CLOSE, 0.1 * side), product.shape)
            & product
        )
        return area if area.any() else None

    def _host(self, source: Pixels, product: Mask) -> Host:
        fills_frame = self._follower.fills_frame
        colour = colour_of(source, product)
        is_part = not (fills_frame or self._places[0].mark.is_whole_part)
        pose = self._follower.locate(source, product) if is_part else None
        if pose is not None:
            moves = tuple(move.matrix for move in pose.moves)
            return Host(
                source, product, colour, float(np.median(scale_of(np.array(moves)))), moves, fills_frame
            )
        # Other proportions mean another crop from the same camera, unless the sizes are far apart.
        down, across = np.divide(source.shape[:2], self._shape)
        scale = float(np.sqrt(down * across))
        is_crop = abs(np.log(down / across)) > 0.02 and 0.4 < scale < 2.5
        return Host(source, product, colour, 1.0 if is_crop else scale, (), fills_frame)


def _add(painting: Painting, place: Place, host: Host, limits: Limits, rng: Generator) -> None:
    """Graft one mark in place, or raise `Rejected`."""
    taken = np.count_nonzero(painting.mask)
    lacking, room = (share * painting.mask.size - taken for share in (limits.min_area, limits.max_area))
    area = place.mark.area * host.scale**2
    smallest, largest = np.sqrt(1.15 * max(lacking, 0) / area), np.sqrt(0.7 * max(room, 0) / area)
    if largest < _SIZES_TO_FIT_LIMITS[0]:
        raise Rejected(Reason.NO_PLACE, "it is larger than max_area allows")
    search = Search(place, host, limits.roi)
    why = f"{'this photo' if limits.roi is None else 'the region'} has no place like the one where it lay"
    for attempt in range(_SEARCHES):
        # A mark that must fit the shape of the part may do so only at its own size.
        size = np.exp(rng.uniform(*np.log(_SIZES)) / (1 + attempt))
        size = min(max(size, smallest), largest, _SIZES_TO_FIT_LIMITS[1])
        for placement in search.run(size, rng)[:_BLENDS]:
            patch = blend(place.mark, placement, host, limits.roi, rng.uniform(*_STRENGTHS))
            if patch is None:
                why = "it does not show on this photo"
            elif np.count_nonzero(patch.mask) > room:
                why = "it is larger than max_area allows"
            elif not np.any(patch.mask & painting.mask[patch.window]):
                painting.image[patch.window][patch.mask] = patch.pixels[patch.mask]
                painting.mask[patch.window] |= patch.mask
                return
    raise Rejected(Reason.NO_PLACE, why)
