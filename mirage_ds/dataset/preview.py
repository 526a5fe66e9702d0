"""The card's picture of a category."""

from collections.abc import Sequence
from itertools import groupby, zip_longest
from pathlib import Path

import numpy as np
from PIL import Image

from mirage_ds.dataset.shards import identity
from mirage_ds.dataset.verify import is_whole_preview
from mirage_ds.files import write_atomic
from mirage_ds.types import Row

_MIN_COLUMNS, _MAX_COLUMNS = 6, 10
_TILE, _GAP = 192, 4
_OUTLINE = (255, 32, 96)


def write_preview(folder: Path, rows: Sequence[Row]) -> str | None:
    """Samples above the outlines of their masks. `rows` are sorted by defect type."""
    if not rows:
        return None
    shown = _typical(rows)
    path = f"previews/{identity(shown)}.jpg"
    if not is_whole_preview(folder / path):
        _draw(folder / path, shown)
    return path


def _typical(rows: Sequence[Row]) -> list[Row]:
    """Of each defect type in turn, the samples of median visibility: the best would flatter the dataset."""
    ranked = [
        sorted(alike, key=lambda row: row.sample.change_score)
        for _, alike in groupby(rows, lambda row: row.sample.defect_type)
    ]
    turns = zip_longest(*(alike[len(alike) // 2 :] + alike[: len(alike) // 2] for alike in ranked))
    columns = min(max(len(ranked), _MIN_COLUMNS), _MAX_COLUMNS)
    return [row for turn in turns for row in turn if row][:columns]


def _draw(path: Path, rows: Sequence[Row]) -> None:
    from mirage_ds.sheets import encode_jpeg, outlined, thumbnail

    smalls = [thumbnail(np.asarray(Image.open(row.image)), _TILE) for row in rows]
    height, left = max(map(len, smalls)) + _GAP, 0
    sheet = np.full(
        (2 * height - _GAP, sum(each.shape[1] + _GAP for each in smalls) - _GAP, 3), 255, np.uint8
    )
    for row, small in zip(rows, smalls, strict=True):
        marked = outlined(small, np.asarray(Image.open(row.mask)) > 0 if row.mask else None, _OUTLINE)
        for top, picture in ((0, small), (height, marked)):
            sheet[top : top + len(small), left : left + small.shape[1]] = picture
        left += small.shape[1] + _GAP
    write_atomic(path, encode_jpeg(sheet, 88))
