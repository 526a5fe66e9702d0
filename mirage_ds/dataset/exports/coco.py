"""COCO instances, with one annotation a sample: its exact mask, run-length encoded."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mirage_ds.dataset.exports.item import Item, put
from mirage_ds.types import Mask


def write(folder: Path, items: Iterable[Item], classes: Sequence[str]) -> None:
    sides: dict[str, dict[str, Any]] = {
        side: {
            "info": {"description": "Synthetic defects, exported by mirage-ds"},
            "licenses": [],
            "categories": [
                {"id": number, "name": name, "supercategory": "defect"}
                for number, name in enumerate(classes, 1)
            ],
            "images": [],
            "annotations": [],
        }
        for side in ("train", "val")
    }
    for number, item in enumerate(items, 1):
        put(folder / "images" / item.side / f"{item.stem}.png", item.image)
        width, height = item.size
        sides[item.side]["images"].append(
            {"id": number, "file_name": f"{item.stem}.png", "width": width, "height": height}
            | {"sample_id": item.id, "source_id": item.source_id, "category": item.category}
        )
        if not item.good and (mask := item.region()).any():
            ids = {"id": number, "image_id": number, "category_id": classes.index(item.defect_type) + 1}
            sides[item.side]["annotations"].append(ids | _shape(mask))
    for side, content in sides.items():
        put(folder / "annotations" / f"instances_{side}.json", json.dumps(content))


def _shape(mask: Mask) -> dict[str, Any]:
    xs, ys = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (0, 1))
    return {
        "segmentation": {"size": list(mask.shape), "counts": rle(mask)},
        "area": int(mask.sum()),
        "bbox": [xs[0], ys[0], xs[-1] - xs[0] + 1, ys[-1] - ys[0] + 1],
        "iscrowd": 0,
    }


def rle(mask: Mask) -> str:
    """COCO's compressed form: the lengths of runs down the columns, background first, five bits a letter."""
    flat = mask.ravel(order="F")
    runs = np.diff(np.flatnonzero(np.diff(flat, prepend=False)), prepend=0, append=flat.size).tolist()
    letters = []
    for index, run in enumerate(runs):
        value = run - runs[index - 2] if index > 2 else run
        more = True
        while more:
            bits, value = value & 0x1F, value >> 5
            more = value != (-1 if bits & 0x10 else 0)
            letters.append(chr(48 + bits + 0x20 * more))
    return "".join(letters)
