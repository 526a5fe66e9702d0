"""The MVTec AD tree.

Its readers take all of `train/` for defect-free and pair all of `ground_truth/` with `test/`, so the training
side's defects lie beside them, in `train_defects/` and `train_masks/`.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

from mirage_ds.dataset.exports.item import Item, put
from mirage_ds.files import digest, safe_name
from mirage_ds.types import GOOD


def write(folder: Path, items: Iterable[Item], classes: Sequence[str]) -> None:
    categories: dict[str, str] = {}
    defects = {GOOD: GOOD}
    for item in items:
        root = folder / _folder(item.category, categories)
        defect = _folder(item.defect_type, defects)
        images = "test" if item.held_out else "train" if item.good else "train_defects"
        put(root / images / defect / f"{item.stem}.png", item.image)
        if not item.good:
            masks = "ground_truth" if item.held_out else "train_masks"
            put(root / masks / defect / f"{item.stem}_mask.png", item.mask)


def _folder(name: str, given: dict[str, str]) -> str:
    """`rim_chip` for `rim chip`, unless another name has that folder in any case. Remembered in `given`."""
    if name not in given:
        plain = safe_name(name.replace(" ", "_"))
        taken = plain.casefold() in map(str.casefold, given.values())
        given[name] = f"{plain}-{digest(name)[:6]}" if taken else plain
    return given[name]
