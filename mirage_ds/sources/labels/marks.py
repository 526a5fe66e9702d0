"""A defect that a label records, and how to draw its region."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mirage_ds.errors import MirageError
from mirage_ds.sources.images import read_mask
from mirage_ds.sources.names import Kind, kind_of
from mirage_ds.types import Mask

Shape = tuple[int, int]
"""Height and width."""
Draw = Callable[[Shape], Mask]
_NO_DEFECT = ("clean", "background", "_background_", "__ignore__")
MALFORMED = (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
"""What a file raises whose structure is not the one that its format promises."""


@dataclass(frozen=True)
class Mark:
    origin: Path
    """The mask, overlay or label file."""
    defect: str = ""
    draw: Draw | None = None
    """None where the label says that there is a defect, but not where."""
    size: Shape | None = None
    """That of the photo on which it was drawn, if the label says."""
    is_mask: bool = False

    @classmethod
    def of_mask(cls, file: Path) -> "Mark":
        return cls(file, draw=partial(read_mask, file), is_mask=True)


@dataclass(frozen=True)
class Statement:
    """What a label file says about one photo. Without marks, it says that the photo is clean."""

    photo: str
    """As the file names it. Empty if the file goes by its own name."""
    marks: Sequence[Mark] = ()
    lists_all: bool = False
    """The file lists clean photos too, so one that it lacks has not been looked at."""
    held_out: bool = False
    judges: bool = True
    """False if it only gives the split, or names no photo at all."""
    doubt: str = ""
    """Why the file cannot be understood, and how to mend that."""


def is_clean(name: str) -> bool:
    """Whether a class says that the part is good."""
    return kind_of(name) is Kind.GOOD or name.casefold() in _NO_DEFECT


def defects_among(marks: Iterable[Mark]) -> list[Mark]:
    """Without the regions and tags whose class says that the part is good."""
    return [mark for mark in marks if not is_clean(mark.defect)]


def draw_all(marks: Iterable[Mark], shape: Sequence[int]) -> Mask:
    """The union of the marks' regions on a photo of that shape."""
    size = (shape[0], shape[1])
    region = np.zeros(size, bool)
    for mark in marks:
        if mark.size and mark.size != size:
            raise MirageError(
                f"{mark.origin} was drawn on {mark.size[1]} x {mark.size[0]} pixels, but its photo is "
                f"{size[1]} x {size[0]}. Label the upright photo at full size."
            )
        try:
            region |= mark.draw(size) if mark.draw else False
        except MirageError:
            raise
        except MALFORMED as error:
            raise MirageError(f"{mark.origin} has a broken region ({error}). Draw it again.") from error
    return region


def _points(points: Any) -> Any:
    array = np.array(points, float).reshape(-1, 2)
    if not len(array) or not (np.abs(array) < 1e6).all():
        raise ValueError("its points are missing or out of range")
    return array


def polygon(points: Any, shape: Shape) -> Mask:
    """The pixels whose centres are inside, as in COCO. One too thin to hold any is drawn as a line."""
    from skimage.draw import polygon as inside

    corners, region = _points(points), np.zeros(shape, bool)
    region[inside(corners[:, 1] - 0.5, corners[:, 0] - 0.5, shape)] = True
    return region if region.any() else line(corners, shape, 1)


def box(points: Any, shape: Shape, degrees: float = 0) -> Mask:
    """From two opposite corners, and turned clockwise about its centre."""
    (left, top), (right, bottom) = _points(points).min(axis=0), _points(points).max(axis=0)
    return polygon(_turned([left, top, right, top, right, bottom, left, bottom], degrees), shape)


def ellipse(centre: Any, radii: Any, shape: Shape, degrees: float = 0) -> Mask:
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    rim = _points(centre) + _points(radii) * np.stack([np.cos(angles), np.sin(angles)], 1)
    return polygon(_turned(rim, degrees), shape)


def _turned(points: Any, degrees: float) -> Any:
    corners, (cos, sin) = _points(points), (np.cos(np.radians(degrees)), np.sin(np.radians(degrees)))
    centre = corners.mean(axis=0)
    return (corners - centre) @ [[cos, sin], [-sin, cos]] + centre if degrees else corners


def line(points: Any, shape: Shape, width: int = 3) -> Mask:
    import cv2

    corners, canvas = _points(points).astype(np.int32), np.zeros(shape, np.uint8)
    cv2.polylines(canvas, [np.vstack([corners, corners[-1]])], False, 1, max(1, width - 1))
    return canvas > 0


def relative(draw: Callable[[Any, Shape], Mask], points: Any, shape: Shape) -> Mask:
    """For points given as shares of the width and the height."""
    return draw(_points(points) * shape[::-1], shape)


def patch(pixels: Mask, left: int, top: int, shape: Shape) -> Mask:
    rows, columns = np.nonzero(pixels)
    rows, columns = rows + top, columns + left
    inside = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    region = np.zeros(shape, bool)
    region[rows[inside], columns[inside]] = True
    return region


def runs(counts: Sequence[int], shape: Shape) -> Mask:
    """Run lengths, row by row, that start with the background."""
    if sum(counts) != shape[0] * shape[1] or min(counts) < 0:
        raise ValueError(f"its runs do not fill {shape[0] * shape[1]:,} pixels")
    return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(shape)
