"""Ultralytics segmentation labels, with one polygon for each connected part of a mask."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np
import yaml
from numpy.typing import NDArray

from mirage_ds.dataset.exports.item import Item, put
from mirage_ds.types import Mask

Point = tuple[int, int]


def write(folder: Path, items: Iterable[Item], classes: Sequence[str]) -> None:
    for item in items:
        put(folder / "images" / item.side / f"{item.stem}.png", item.image)
        lines = [
            f"{classes.index(item.defect_type)} {' '.join(f'{value:.6f}' for value in polygon.flat)}\n"
            for polygon in ([] if item.good else polygons(item.region()))
        ]
        put(folder / "labels" / item.side / f"{item.stem}.txt", "".join(lines))
    # Without `path`, Ultralytics looks beside this file, so the folder can be moved.
    data = {"train": "images/train", "val": "images/val", "names": dict(enumerate(classes))}
    put(folder / "data.yaml", yaml.safe_dump(data, sort_keys=False))


def polygons(mask: Mask) -> list[NDArray[np.float64]]:
    """Outlines, as fractions of the width and height, that fill back to the mask.

    They are traced at twice the size, a quarter of a pixel inside the mask's edge, so a single pixel or a
    one-pixel line keeps an area. The format has no holes: each joins its outline through a slit of no width.
    """
    double = mask.repeat(2, axis=0).repeat(2, axis=1).astype(np.uint8)
    contours, tree = cv2.findContours(double, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    outlines: list[list[Point]] = []
    holes: list[list[Point]] = []
    for index, contour in enumerate(contours):
        (outlines if tree[0, index, 3] < 0 else holes).append([(x, y) for x, y in contour[:, 0].tolist()])
    slits: dict[Point, list[Point]] = {}
    # A slit runs left, inside the mask, to the outline or to a hole further left, which comes later.
    for hole in sorted(holes, key=min, reverse=True):
        start = hole.index(min(hole))
        x, y = hole[start]
        loop = _with_slits(hole[start:] + hole[: start + 1], slits)
        while x > 0 and double[y, x - 1]:
            x -= 1
        slits.setdefault((x, y), []).extend([*loop, (x, y)])
    return [(_corners(_with_slits(outline, slits)) + 0.5) / double.shape[::-1] for outline in outlines]


def _with_slits(path: list[Point], slits: dict[Point, list[Point]]) -> list[Point]:
    return [each for point in path for each in (point, *slits.pop(point, ()))]


def _corners(path: list[Point]) -> NDArray[np.int_]:
    """Only the points where a closed path turns."""
    points = np.array(path)
    heading = np.sign(np.roll(points, -1, axis=0) - points)
    return points[(heading != np.roll(heading, 1, axis=0)).any(axis=1)]
