"""Which rows of a category training reads. The limits keep its time and memory the same for any dataset."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mirage_ds.detector.framing import Framing, choose_framing
from mirage_ds.detector.recognising import signature
from mirage_ds.detector.rows import Entry, read_pictures
from mirage_ds.detector.twins import grain_of, group_twins
from mirage_ds.files import digest
from mirage_ds.iterating import in_parallel
from mirage_ds.sources.decode import opened
from mirage_ds.sources.images import read_image

BANK_PHOTOS, BANK_TILES = 160, 400
SAMPLES = 500


@dataclass(frozen=True)
class Choice:
    bank: list[Entry]
    """The good photos that fill the bank and show the heads what is good."""
    spare: list[Entry]
    """Further good photos, which only make the threshold surer."""
    picked: list[Entry]
    """Good photos that were wrongly flagged. They are trained on, and are no fair draw for a threshold."""
    parts: dict[Entry, int]
    """For those good photos: a number that only shots and copies of one physical part share."""
    samples: list[Entry]
    shape: tuple[int, int]
    """Of a typical photo."""
    framing: Framing
    signatures: np.ndarray
    """Of all those good photos, and of the real defects."""


def choose(rows: Sequence[Entry], false_alarms: float, seed: int, defect_size: float | None) -> Choice:
    """`defect_size` is in pixels. By default it is the side that nine in ten samples reach."""
    rows = sorted(rows, key=lambda row: digest(seed, row.id))
    samples = _balanced([row for row in rows if not row.good and row.mask_area])[:SAMPLES]
    sources = {row.source_id for row in samples}
    picked = [row for row in rows if row.good and row.reviewed]
    good = sorted(
        (row for row in rows if row.good and not row.reviewed), key=lambda row: row.source_id not in sources
    )
    shapes = _shapes(good[:BANK_PHOTOS] + samples)
    shape = sorted((shapes[row] for row in good[:BANK_PHOTOS]), key=math.prod)[len(good[:BANK_PHOTOS]) // 2]
    if samples and not defect_size:
        defect_size = float(
            np.quantile([math.sqrt(row.mask_area * math.prod(shapes[row])) for row in samples], 0.1)
        )
    framing = choose_framing(shape, defect_size)
    tiles = math.prod(framing.count)
    banked = min(BANK_PHOTOS, BANK_TILES // tiles)
    # With 15 scores above the threshold, its bound is about 1.5 times the rate. Tiled photos cost more.
    wanted = math.ceil(max(2, 15 / tiles) / false_alarms)
    read = good[: max(wanted, BANK_TILES // tiles)]
    looks = dict(
        in_parallel(_look, read_pictures(read + picked + [it for it in samples if it.real], "image"))
    )
    twins = group_twins([looks[row][0] for row in read + picked])
    parts = dict(zip(read + picked, twins.tolist(), strict=True))
    signatures = np.stack([each for _, each in looks.values()])
    return Choice(read[:banked], read[banked:], picked, parts, samples, shape, framing, signatures)


def _look(item: tuple[Entry, list[bytes]]) -> tuple[Entry, tuple[np.ndarray, np.ndarray]]:
    photo = read_image(item[1][0])
    return item[0], (grain_of(photo), signature(photo))


def _balanced(samples: Sequence[Entry]) -> list[Entry]:
    """Real defects first, then one of each type in turn."""
    seen: Counter[str] = Counter()
    turns = {}
    for row in samples:
        seen[row.defect_type] += 1
        turns[row] = (not row.real, seen[row.defect_type])
    return sorted(samples, key=turns.__getitem__)


def _shapes(rows: Sequence[Entry]) -> dict[Entry, tuple[int, int]]:
    """From the masks, which have the photos' sizes in far fewer bytes."""
    shapes = {}
    for row, (mask,) in read_pictures(rows, "mask"):
        with opened(mask) as image:
            shapes[row] = image.height, image.width
    return shapes
