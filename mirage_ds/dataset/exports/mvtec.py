"""The MVTec AD tree.

It has no place for defects to train on, and anomalib refuses a category with any defect outside `test/`. So
the training side's samples lie in a folder of their own, beside the categories.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from mirage_ds.dataset.exports.item import Item, put
from mirage_ds.files import digest, safe_name
from mirage_ds.types import GOOD

_TRAIN_DEFECTS = "train_defects"


def write(folder: Path, items: Iterable[Item], classes: Sequence[str]) -> None:
    # No category has the empty name, so this only reserves the folder.
    categories = {"": _TRAIN_DEFECTS}
    defects = {GOOD: GOOD}
    for item in items:
        category, defect = _folder(item.category, categories), _folder(item.defect_type, defects)
        if item.held_out or item.good:
            root, images, masks = folder / category, "test" if item.held_out else "train", "ground_truth"
        else:
            root, images, masks = folder / _TRAIN_DEFECTS / category, "images", "masks"
        put(root / images / defect / f"{item.stem}.png", item.image)
        if not item.good:
            put(root / masks / defect / f"{item.stem}_mask.png", item.mask)


def _folder(name: str, given: dict[str, str]) -> str:
    """`rim_chip` for `rim chip`, unless another name has that folder in any case. Remembered in `given`."""
    if name not in given:
        plain = safe_name(name.replace(" ", "_"))
        taken = plain.casefold() in map(str.casefold, given.values())
        given[name] = f"{plain}-{digest(name)[:6]}" if taken else plain
    return given[name]
