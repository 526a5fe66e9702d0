"""A detector small enough for tests, and a product for it to learn."""

import csv
import zlib

import numpy as np

from mirage_ds.dataset.manifest import Making
from mirage_ds.dataset.writing import Contents, write_dataset
from mirage_ds.files import digest
from mirage_ds.types import Row, Sample
from support.datasets import store
from support.products import disc

MODELS = ("facebook/dinov2-small",)


def shrink(set_attribute):
    """12 x 12 patches and a short training."""
    from mirage_ds.detector import fitting, framing
    from mirage_ds.detector.checks.surface import teaching

    set_attribute(framing, "PATCHES", 64)
    set_attribute(framing, "FEWEST_PATCHES", 144)
    set_attribute(fitting, "NUDGED_TILES", 20)
    set_attribute(fitting, "STRAINED_TILES", 8)
    set_attribute(teaching, "STEPS", 20)


def part(seed, **looks):
    offset = np.random.default_rng(seed).uniform(-0.02, 0.02, 2)
    return disc(seed=seed, centre=0.5 + offset, noise=4, **looks)[0]


def spotted(photo, seed, side=12):
    """The photo with a dark square near its middle, and the mask of it."""
    middle = np.array(photo.shape[:2]) // 2
    y, x = middle - side // 2 + np.random.default_rng(seed).integers(-middle // 3, middle // 3)
    mask, photo = np.zeros(photo.shape[:2], bool), photo.copy()
    mask[y : y + side, x : x + side] = True
    photo[mask] //= 4
    return photo, mask


def write_product(folder, photos, *, category="disc", samples=12, side=12, **making):
    """A dataset of these good photos, named 0.png and on, and of spots on them."""
    normals, rows = [], []
    for number, photo in enumerate(photos):
        name = digest(category, zlib.crc32(photo.tobytes()))[:12]
        sample = Sample(id=name, source_id=name, source_file=f"{number}.png", category=category)
        normals.append(Row(sample, store(folder, photo)))
    for number in range(samples):
        photo, mask = spotted(photos[number % len(photos)], number, side)
        fields = {"id": digest("spot", number)[:12], "defect_type": "spot", "mask_area": float(mask.mean())}
        sample = normals[number % len(photos)].sample.model_copy(update=fields)
        rows.append(Row(sample, store(folder, photo), store(folder, mask)))
    write_dataset(folder, {category: Contents(Making(lineage="test", **making), rows, normals)}, 0.0)
    return folder


def table(folder):
    with (folder / "predictions.csv").open(newline="", encoding="utf-8") as file:
        return {row["file"]: row for row in csv.DictReader(file)}
