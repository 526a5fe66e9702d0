"""Pictures that may be another picture with drawing on it, and folders that may show one product."""

import filecmp
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np

from mirage_ds.arrays import rgb
from mirage_ds.errors import MirageError
from mirage_ds.iterating import grouped
from mirage_ds.sources.images import read_image
from mirage_ds.sources.matching import shortened, tokens
from mirage_ds.sources.names import is_serial, words_of
from mirage_ds.sources.reasons import REMEDY, Cause, Reason
from mirage_ds.text import some

_SAMPLED = 8
_GRAIN = 10
"""A tenth more grain counts as one grey level, and photos that differ by one level are alike in any case."""


def doubt_namesakes(photos: Sequence[Path]) -> dict[Path, Reason]:
    """In one folder: `7.jpg` beside `7.png` or `7_checked.png`, unless one is a plain copy."""
    by_name = grouped((tokens(photo.stem), photo) for photo in photos)
    for whole, group in by_name.items():
        # Digits tell shots apart, and so do the letters in a serial number.
        cuts = (rest for rest, cut in shortened(whole, 2) if len(cut[0]) > 1 + cut[0].isascii())
        for other in (it for rest in (whole, *cuts) for it in by_name.get(rest, ())):
            same = whole == tokens(other.stem)
            if (not same or other.suffix != group[0].suffix) and not _is_copy(other, group[0]):
                question = (
                    f"{some([group[0]])} and {some([other])} share a name, so one may be a mask or a drawing "
                    f"that marks a defect on the other. Name a mask as 7_mask.png for 7.jpg. {REMEDY}"
                )
                return dict.fromkeys(photos, Reason(Cause.UNCLEAR, group[0], question))
    return {}


def _is_copy(first: Path, second: Path) -> bool:
    return first.is_file() and second.is_file() and filecmp.cmp(first, second, shallow=False)


def doubt_twin_folders(folders: Mapping[Path, Sequence[Path]], named: Collection[Path]) -> dict[Path, Reason]:
    """Folders side by side whose photos show one product are classes, such as `bon` and `mauvais`.

    Those that the user has `named` as products are.
    """
    small = cache(lambda folder: _looks(folders[folder]))
    for pair in combinations(folders, 2):
        first, second = pair
        numbered = all(is_serial(it.name) or not words_of(it.name) for it in pair)
        if first.parent != second.parent or numbered or {*pair} <= {*named}:
            continue
        (sizes, pictures), (other_sizes, others) = small(first), small(second)
        one_camera = sizes == other_sizes or min(len(sizes), len(other_sizes)) > 1
        if (
            pictures
            and one_camera
            and all(map(_mingle, zip(*pictures, strict=True), zip(*others, strict=True)))
        ):
            question = (
                f"In {some([first.parent])}, {some([first.name])} and {some([second.name])} look like one "
                f"product, so one of them may hold defects. {REMEDY} If they are two products, give each a "
                "good folder, or name them with --category."
            )
            return dict.fromkeys([*folders[first], *folders[second]], Reason(Cause.UNCLEAR, second, question))
    return {}


def _looks(photos: Sequence[Path]) -> tuple[set[tuple[int, ...]], list[tuple[np.ndarray, np.ndarray]]]:
    """Of a few: their sizes, and each one's thumbnail and grain. The build names any that is damaged."""
    sizes, looks = set(), []
    for path in photos[:: len(photos) // _SAMPLED + 1]:
        with suppress(MirageError):
            sizes.add((pixels := read_image(path)).shape)
            scales = [
                rgb(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)).astype(np.float32)
                for side in (16, 64, 256)
            ]
            grain = [np.abs(np.diff(each, axis=axis)).mean() for each in scales for axis in (0, 1)]
            looks.append((scales[0].ravel(), _GRAIN * np.log1p(grain)))
    return sizes, looks


def _mingle(first: Sequence[np.ndarray], second: Sequence[np.ndarray]) -> bool:
    """Whether one side's photos are about as near to the other's as those are to each other."""
    pictures, split = np.stack([*first, *second]), len(first)
    apart = np.abs(pictures[:, None] - pictures).mean(axis=2)
    np.fill_diagonal(apart, np.inf)
    sides = np.s_[:split], np.s_[split:]
    return any(
        np.median(apart[other, own].min(axis=1)) <= 2 * np.median(apart[own, own].min(axis=1)) + 1 < np.inf
        for own, other in (sides, sides[::-1])
    )
