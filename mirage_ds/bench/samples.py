"""The datasets under test, and the real photos that they are tested on."""

import hashlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
from datasets import Dataset, Image

from mirage_ds.arrays import rgb
from mirage_ds.dataset.loading import load
from mirage_ds.dataset.stored import open_dataset
from mirage_ds.detector.rows import list_rows, read_pictures
from mirage_ds.errors import MirageError
from mirage_ds.iterating import grouped
from mirage_ds.sources.images import bit_depth, read_image, read_mask
from mirage_ds.sources.real_defects import RealPhoto
from mirage_ds.types import GOOD, Mask, Pixels


@dataclass(frozen=True)
class Contender:
    """A dataset's rows that pass the filters."""

    place: str
    label: str
    rows: Dataset
    defective: dict[str, list[int]]
    """Row numbers by category, in the order of their ids."""
    good: dict[str, list[int]]

    def draw(self, rows: Sequence[int], count: int, seed: int) -> Iterator[tuple[Pixels, Mask]]:
        """Up to `count` of `rows`, chosen by the seed."""
        for index in np.random.default_rng(seed).permutation(rows)[:count]:
            row = self.rows[int(index)]
            yield read_image(row["image"]["bytes"]), read_mask(row["mask"]["bytes"])


def labels(places: Sequence[str]) -> dict[str, str]:
    """Each dataset's folder name, or its whole path where two share one."""
    names = {place: Path(place).resolve().name for place in places}
    uses = Counter(names.values())
    return {place: name if uses[name] == 1 else place for place, name in names.items()}


def open_contenders(places: Sequence[str], filters: Mapping[str, Any]) -> list[Contender]:
    return [_open(place, label, filters) for place, label in labels(places).items()]


def _open(place: str, label: str, filters: Mapping[str, Any]) -> Contender:
    rows = cast(Dataset, load(place, **filters, with_normals=True))
    table = rows.select_columns(["id", "category", "defect_type"]).with_format("arrow")[:].to_pylist()
    ordered = sorted(enumerate(table), key=lambda item: item[1]["id"])
    defective, good = (
        grouped((row["category"], n) for n, row in ordered if (row["defect_type"] == GOOD) == side)
        for side in (False, True)
    )
    if not defective:
        raise MirageError(f"{place} has no defect sample that passes the filters. Loosen them.")
    rows = rows.cast_column("image", Image(decode=False)).cast_column("mask", Image(decode=False))
    return Contender(place, label, rows, defective, good)


def shared_categories(
    contenders: Sequence[Contender], real: Collection[str] | None, say: Callable[[str], None]
) -> list[str]:
    """The categories of every dataset and of the real photos, so that the datasets' means compare."""
    having = {each.place: set(each.defective) for each in contenders}
    offered = set.union(*having.values())
    if real is not None:
        having["--real"] = set(real)
    shared = set.intersection(*having.values())
    if not shared:
        listing = "; ".join(f"{place} has {', '.join(sorted(names))}" for place, names in having.items())
        raise MirageError(f"No category is in all of them: {listing}. Categories are matched by name.")
    if others := offered - shared:
        say(f"Left out, since --real or another dataset lacks them: {', '.join(sorted(others))}.")
    return sorted(shared)


def read_real(photos: Sequence[RealPhoto]) -> Iterator[tuple[Pixels, Mask]]:
    for real in photos:
        photo = read_image(real.path)
        yield photo, real.read_mask(photo.shape)


def refuse_test_photos(
    place: str, category: str, photos: Sequence[RealPhoto], *, real_rows_only: bool = False
) -> None:
    """Every row counts, whatever the filters: the grafts of a real example carry its defect."""
    stored = open_dataset(place)
    rows = [row for row in list_rows(stored, category, {}) if row.real or not real_rows_only]
    if not rows:
        return
    tested = {}
    for photo in photos:
        own, shared = bit_depth(photo.path), stored.manifest.categories[category].making.bits
        tested[_fingerprint(read_image(photo.path, bits=own and max(own, shared or 0)))] = photo.path
    for row, (image,) in read_pictures(rows, "image"):
        if path := tested.get(_fingerprint(read_image(image))):
            use = "among the --examples" if row.real else "that it was built from"
            raise MirageError(
                f"{place} holds a test photo of {category}, {path}, so its scores would mean nothing. "
                f"Move the photos {use} out of --real, or build it from other photos."
            )


def _fingerprint(photo: Pixels) -> bytes:
    """Equal for a grey photo and its copy in RGB."""
    return hashlib.sha256(rgb(photo).tobytes()).digest()
