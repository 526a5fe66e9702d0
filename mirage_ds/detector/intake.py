"""Which files of a folder `predict` must give a verdict on. It names all the others."""

import os
from collections.abc import Collection
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from mirage_ds.errors import MirageError
from mirage_ds.sources.folders import EXTENSIONS, FORMATS, OTHER_PICTURES, Folder, is_ours

_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp")
"""What programs add to the name of a file that they are still writing."""


def take_in(photos: Path, own: Collection[Path]) -> tuple[list[Path], list[Path]]:
    """The photos, and the other files and folders. `own` is what the run itself writes."""
    if photos.is_file():
        return [photos], []
    taken: list[Path] = []
    others: list[Path] = []
    own = {path.resolve() for path in own}
    for folder in Folder.open(photos, own, litter=True).tree():
        real = folder.trail[-1]
        for file in (*folder.images, *folder.others):
            if real / file.name not in own:
                (taken if _may_be_photo(file) else others).append(file)
        others += [path for path in folder.path.iterdir() if real / path.name not in own and is_ours(path)]
    if not taken:
        raise MirageError(f"{photos} has no photos ({FORMATS}).")
    return sorted(taken, key=lambda path: path.parts), sorted(others)


def _may_be_photo(file: Path) -> bool:
    """By its name or its first bytes. If it then cannot be read, its row says defective."""
    if file.name.startswith("._"):  # macOS keeps a file's attributes under its name.
        return False
    if file.name.lower().endswith((*EXTENSIONS, *OTHER_PICTURES, *_UNFINISHED)) or not os.path.exists(file):  # noqa: PTH110
        return True
    if not file.is_file():
        return False
    try:
        with Image.open(file, formats=("PNG", "JPEG", "BMP", "TIFF", "WEBP", "GIF")):
            return True
    except UnidentifiedImageError:
        return not (file.suffix or file.name.startswith(".") or file.stat().st_size)
    except Exception:  # It cannot be opened, or is cut off in its header.
        return True
