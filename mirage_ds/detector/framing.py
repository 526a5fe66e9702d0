"""At what size the model sees a photo, and how a large one is cut into tiles and joined again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mirage_ds.detector.graph import FLOAT, INT64, Graph, Value

PATCH = 16
"""The side of a patch in the resized photo. Each patch is compared with the good photos'."""
CELLS, POINTS = 4, 8
"""Along a patch's side. Fine detail is known for each cell, and heat is given for each point."""
FEWEST_PATCHES, PATCHES = 21 * 21, 28 * 28
"""In a photo that is not tiled: the first, unless its defects are small. A tile has about the second."""
MAX_TILES = 32
_MARGIN = 1
"""Patches at a tile's edge that are taken from its neighbour, where they have their surroundings."""
_ERASED, _VISIBLE = 4.0, 8.0
"""A defect is lost where its side shrinks below the first. Tiles then give it the second, in pixels."""


@dataclass(frozen=True)
class Framing:
    patches: float
    """Every photo is resized to this many, in its own proportions."""
    tile: tuple[int, int]
    """The most rows and columns of patches in a tile."""

    def scale(self, shape: Sequence[float]) -> float:
        return PATCH * math.sqrt(self.patches / math.prod(shape))

    def tiles(self, shape: Sequence[float]) -> int:
        inner = (np.rint(np.array(shape) * self.scale(shape) / PATCH) - 2 * _MARGIN).clip(1)
        return int(np.ceil(inner / (np.array(self.tile) - 2 * _MARGIN)).prod())


def choose_framing(shape: Sequence[float], defect_side: float | None) -> Framing:
    """For photos of about this height and width, whose small defects are `defect_side` pixels across."""
    height, width = shape
    native, side = height * width / PATCH**2, defect_side or math.inf
    erased = side * math.sqrt(PATCHES / native) < _ERASED
    patches = min(native * min(_VISIBLE / side, 1) ** 2, MAX_TILES * PATCHES * 0.85 if erased else PATCHES)
    if patches <= 1.25 * PATCHES:
        # Only a photo more than 16 times as long as it is wide is cut.
        return Framing(max(patches, FEWEST_PATCHES), (4 * math.isqrt(PATCHES),) * 2)
    grid = np.array(shape) * math.sqrt(patches / height / width)
    short = min(math.ceil(grid.min()) + 2 * _MARGIN, math.isqrt(PATCHES) + 2 * _MARGIN)
    long = min(PATCHES // short + 2 * _MARGIN, 4 * math.isqrt(PATCHES))
    return Framing(patches, (short, long) if height <= width else (long, short))


@dataclass(frozen=True)
class Layout:
    """Values of a graph. Each has two numbers: down and across."""

    count: Value
    """Of tiles."""
    step: Value
    """From one tile to the next, in patches."""
    size: Value
    """Of a tile, in patches."""


def frame(graph: Graph, photo: Value, framing: Framing) -> tuple[Value, Layout]:
    """The photo, resized so that equal tiles cover it exactly."""
    shape = graph.Cast(graph.Shape(photo, end=2), to=FLOAT)
    scale = graph.Sqrt(graph.Div(float(framing.patches), graph.ReduceProd(shape)))
    grid = graph.Round(graph.Mul(shape, scale))
    inner = graph.Max(graph.Sub(grid, 2.0 * _MARGIN), 1.0)
    count = graph.Ceil(graph.Div(inner, np.array(framing.tile) - 2.0 * _MARGIN))
    step, count = (graph.Cast(each, to=INT64) for each in (graph.Ceil(graph.Div(inner, count)), count))
    pixels = graph.Mul(graph.Add(graph.Mul(count, step), 2 * _MARGIN), PATCH)
    planes = graph.Unsqueeze(graph.Transpose(photo, perm=[2, 0, 1]), [0])
    resized = graph.Resize(planes, "", "", graph.Concat([1, 3], pixels, axis=0), mode="linear", antialias=1)
    return resized, Layout(count, step, graph.Add(step, 2 * _MARGIN))


def tile_boxes(graph: Graph, layout: Layout) -> Value:
    """The top, left, bottom and right of each tile in the resized photo, row by row."""
    numbers = graph.Unsqueeze(graph.Range(0, graph.ReduceProd(layout.count, keepdims=0), 1), [1])
    across = graph.Gather(layout.count, 1)
    starts = graph.Mul(
        graph.Concat(graph.Div(numbers, across), graph.Mod(numbers, across), axis=1), layout.step
    )
    return graph.Mul(graph.Concat(starts, graph.Add(starts, layout.size), axis=1), PATCH)


def join(graph: Graph, layout: Layout, tiles: Value) -> Value:
    """One map from those of the tiles (tiles x rows x columns of points)."""
    size = graph.Mul(layout.size, POINTS)
    blocks = graph.Transpose(
        graph.Reshape(tiles, graph.Concat(layout.count, size, axis=0)), perm=[0, 2, 1, 3]
    )
    whole = graph.Reshape(blocks, graph.Mul(layout.count, size))
    overlap = 2 * _MARGIN * POINTS
    for axis in (0, 1):
        count, step = graph.Gather(layout.count, axis), graph.Mul(graph.Gather(layout.step, axis), POINTS)
        points = graph.Range(0, graph.Add(graph.Mul(count, step), overlap), 1)
        tile = graph.Clip(graph.Div(graph.Sub(points, overlap // 2), step), 0, graph.Sub(count, 1))
        whole = graph.Gather(whole, graph.Add(points, graph.Mul(tile, overlap)), axis=axis)
    return whole
