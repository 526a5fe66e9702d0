"""At what size the model sees a photo, and how a large one is cut into tiles."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from PIL import Image

from mirage_ds.arrays import rgb
from mirage_ds.types import Pixels, Record

PATCH = 16
"""The side of a patch in the resized photo. Each patch is compared with the good photos'."""
CELLS, POINTS = 4, 8
"""Along a patch's side. Fine detail is known for each cell, and heat is given for each point."""
FEWEST_PATCHES, PATCHES = 21 * 21, 28 * 28
"""In a photo that is not tiled: the first, unless its defects are small. A tile has about the second."""
MAX_TILES = 32
MARGIN = 1
"""Patches at a tile's edge that are taken from its neighbour, where they have their surroundings."""
_ERASED, _VISIBLE = 4.0, 8.0
"""A defect is lost where its side shrinks below the first. Tiles then give it the second, in pixels."""

Window = tuple[slice, slice]


def scaled(window: Window, factor: int) -> Window:
    rows, columns = (slice(span.start * factor, span.stop * factor) for span in window)
    return rows, columns


class Framing(Record):
    """Every photo is resized to one size, which equal tiles cover exactly. Pairs are down and across."""

    count: tuple[int, int]
    """Of tiles."""
    step: tuple[int, int]
    """From one tile to the next, in patches."""

    @property
    def tile(self) -> list[int]:
        return [step + 2 * MARGIN for step in self.step]

    @property
    def grid(self) -> list[int]:
        """The patches of the whole photo."""
        return [count * step + 2 * MARGIN for count, step in zip(self.count, self.step, strict=True)]

    @property
    def size(self) -> list[int]:
        return [PATCH * length for length in self.grid]

    @property
    def windows(self) -> list[Window]:
        """The tiles, row by row, in patches."""
        rows, columns = (
            [slice(number * step, number * step + length) for number in range(count)]
            for count, step, length in zip(self.count, self.step, self.tile, strict=True)
        )
        return list(product(rows, columns))

    def seams(self, axis: int) -> list[int]:
        """Of the patches of tiles that lie side by side along `axis`, those that make up the whole photo."""
        places = np.arange(self.grid[axis])
        tiles = ((places - MARGIN) // self.step[axis]).clip(0, self.count[axis] - 1)
        return list(places + tiles * 2 * MARGIN)

    def resized(self, photo: Pixels) -> Pixels:
        """As the shipped graph does it."""
        height, width = self.size
        return rgb(np.array(Image.fromarray(photo).resize((width, height), Image.Resampling.BILINEAR)))


def choose_framing(shape: Sequence[float], defect_side: float | None) -> Framing:
    """For photos of about this height and width, whose small defects are `defect_side` pixels across."""
    native, side = math.prod(shape) / PATCH**2, defect_side or math.inf
    erased = side * math.sqrt(PATCHES / native) < _ERASED
    patches = min(native * min(_VISIBLE / side, 1) ** 2, MAX_TILES * PATCHES * 0.85 if erased else PATCHES)
    grid = np.array(shape) * math.sqrt(max(patches, FEWEST_PATCHES) / math.prod(shape))
    inner = (np.rint(grid) - 2 * MARGIN).clip(1)
    # Unless its defects ask for it, only a photo more than 16 times as long as it is wide is cut.
    most = np.full(2, 4 * math.isqrt(PATCHES) - 2 * MARGIN)
    if patches > 1.25 * PATCHES:
        short = min(math.ceil(grid.min()), math.isqrt(PATCHES))
        most = most.clip(max=PATCHES // (short + 2 * MARGIN))
        most[grid.argmin()] = short
    count = np.ceil(inner / most)
    return Framing(count=count.astype(int).tolist(), step=np.ceil(inner / count).astype(int).tolist())
