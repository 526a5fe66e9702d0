"""Carrying a region that was drawn on one photo to the same place of the part in another."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mirage_ds.align.parts import Model, Part
from mirage_ds.align.surface import Surface
from mirage_ds.align.template import stretched
from mirage_ds.arrays import Floats, Shape, at_most, glance, grey, side_of, to_pixels
from mirage_ds.types import Mask, Pixels

_SIDE = 256
_REGION_SIDE = 1024
_MOST_PARTS = 64
_MOST_KINDS = 4
_SIZE_TOLERANCE = 1.4


@dataclass(frozen=True)
class Move:
    """Where one part of the reference went."""

    matrix: Floats
    """3 x 3, from the reference's pixels to the photo's."""
    start: Mask | None = None
    end: Mask | None = None
    """With several parts in a frame: thumbnails of what is nearest to this one, in each of the photos."""


@dataclass(frozen=True)
class Pose:
    """How the reference's parts lie in a photo."""

    reference_shape: Shape
    shape: Shape
    moves: tuple[Move, ...]

    def carry(self, mask: Mask) -> Mask:
        """A region of the reference, at any resolution, in the photo's frame."""
        drawn = glance(mask, at_most(mask.shape, _REGION_SIDE))
        carried = np.zeros(at_most(self.shape, _REGION_SIDE), np.float32)
        before, after = stretched(drawn.shape, self.reference_shape), stretched(self.shape, carried.shape)
        touched = glance(drawn, at_most(self.reference_shape, _SIDE)) > 0
        for move in self.moves:
            if move.start is None or touched[move.start].any():
                own = _within(drawn, move.start)
                matrix = (after @ move.matrix @ before)[:2]
                # The edge repeats, so that a region drawn up to the frame still reaches it after a shift.
                moved = cv2.warpAffine(own, matrix, carried.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
                np.maximum(carried, _within(moved, move.end), out=carried)
        return np.asarray(cv2.resize(to_pixels(255 * carried), self.shape[::-1]) > 127)


class Follower:
    """Finds the parts of a reference photo in other photos. Several threads may call it at once."""

    def __init__(self, reference: Pixels, product: Mask) -> None:
        self._view = view = _View(reference, product)
        self.fills_frame = view.fills_frame
        self._surface = Surface(view.picture, view.shape) if view.fills_frame else None
        self._kinds: list[tuple[Model, list[tuple[Floats, Mask | None]]]] = []
        """Each kind of part, with the placement from each of its copies in the reference to the model."""
        for part, cell in view.parts():
            for model, copies in self._kinds:
                if (fit := self._find(model, part, view)) is not None:
                    copies.append((np.linalg.inv(fit), cell))
                    break
            else:
                if len(self._kinds) < _MOST_KINDS:
                    self._kinds.append((Model(part), [(np.eye(3), cell)]))

    def locate(self, photo: Pixels, product: Mask) -> Pose | None:
        """None where the part is not in the photo. A texture with nothing to follow keeps its frame."""
        own, view = self._view, _View(photo, product)
        if self._surface is not None:
            matrix = self._surface.find(view.picture, view.shape)
            moves = [Move(stretched(own.shape, view.shape) if matrix is None else matrix)]
        else:
            moves = [
                Move(np.linalg.inv(view.to_small) @ fit @ to_model @ own.to_small, start, end)
                for part, end in view.parts()
                for model, copies in self._kinds
                if (fit := self._find(model, part, view)) is not None
                for to_model, start in copies
            ]
        return Pose(own.shape, view.shape, tuple(moves)) if moves else None

    def _find(self, model: Model, part: Part, view: "_View") -> Floats | None:
        """A part keeps about its share of the frame or, in another crop, its size in pixels."""
        in_pixels = self._view.to_small[0, 0] / view.to_small[0, 0]
        in_frames = side_of(self._view.picture.shape) / side_of(view.picture.shape)
        growth = part.spread / model.part.spread * np.array([in_pixels, in_frames])
        return (
            model.find(part)
            if growth.max() > 1 / _SIZE_TOLERANCE and growth.min() < _SIZE_TOLERANCE
            else None
        )


class _View:
    """Thumbnails of a photo and of its product."""

    def __init__(self, photo: Pixels, product: Mask) -> None:
        self.shape = photo.shape[:2]
        small = at_most(self.shape, _SIDE)
        self.to_small = stretched(self.shape, small)
        self.picture = grey(glance(photo, small))
        self.product = found = glance(product, small) > 0.5
        edges = [edge.mean() for edge in (found[0], found[-1], found[:, 0], found[:, -1])]
        self.fills_frame = bool(found.mean() > 0.88 or np.mean(edges) > 0.3 or not found.any())

    def parts(self) -> list[tuple[Part, Mask | None]]:
        """The largest first, each with the pixels that are nearer to it than to another."""
        if self.fills_frame:
            return []
        _, labels, stats, _ = cv2.connectedComponentsWithStats(self.product.view(np.uint8))
        areas = stats[1:, cv2.CC_STAT_AREA]
        kept = [index + 1 for index in np.argsort(-areas)[:_MOST_PARTS] if areas[index] > 0.05 * areas.max()]
        nearest = _nearest(np.where(np.isin(labels, kept), labels, 0)) if len(kept) > 1 else None
        return [
            (Part.of(self.picture, labels == label), None if nearest is None else nearest == label)
            for label in kept
        ]


def _nearest(labels: NDArray[np.int32]) -> NDArray[np.int32]:
    """For each pixel, the label of the nearest part."""
    _, cells = cv2.distanceTransformWithLabels((labels == 0).view(np.uint8), cv2.DIST_L2, 3)
    owners = np.zeros(cells.max() + 1, np.int32)
    owners[cells[labels > 0]] = labels[labels > 0]
    return np.asarray(owners[cells])


def _within(shares: Floats, cell: Mask | None) -> Floats:
    return shares if cell is None else shares * cv2.resize(cell.view(np.uint8), shares.shape[::-1])
