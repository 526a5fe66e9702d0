"""Walking folders of pictures, and pairing pictures with masks by name."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mirage_ds.errors import MirageError
from mirage_ds.text import some

FORMATS = "PNG, JPEG, BMP, TIFF or WebP"
EXTENSIONS = (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".tif", ".tiff", ".webp")
OTHER_PICTURES = (
    *(".gif", ".heic", ".heif", ".hif", ".avif", ".jxl", ".jp2", ".j2k", ".jpf", ".jxr", ".psd", ".tga"),
    *(".pgm", ".ppm", ".pbm", ".pnm", ".pcx", ".dib", ".exr", ".hdr", ".dcm", ".fits", ".raw", ".dng"),
    *(".cr2", ".cr3", ".nef", ".arw", ".orf", ".rw2", ".raf", ".pef", ".srw"),
)
"""Picture formats that are not read."""
MAX_DEPTH = 32
MASK_SUFFIX = re.compile(r"[ _.-](masks?|gt|labels?|seg|ground_?truth)$", re.IGNORECASE)
_LITTER = {
    *("__macosx", "__pycache__", "@eadir", "@recycle", "#recycle", "#snapshot", "$recycle.bin"),
    *("recycler", "system volume information", "lost+found", "thumbs", "thumbnails", "node_modules"),
}


@dataclass(frozen=True)
class Folder:
    """A folder without its litter, listed when first asked. Paths keep the links they were reached by."""

    path: Path
    skip: frozenset[Path]
    trail: tuple[Path, ...]
    """The real paths of the folders that led here, from the top one down to this one."""
    alias: bool = False
    """A link to a folder that the walk also reaches under its own name."""
    litter: bool = False
    """Whether hidden files, thumbnails and the like are listed too."""

    @classmethod
    def open(cls, path: Path, skip: Iterable[Path] = (), *, litter: bool = False) -> "Folder":
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
            problem = "is a file, not a folder" if os.path.lexists(path) else "does not exist"
            raise MirageError(f"{path} {problem}. Name a folder of pictures.")
        return cls(path, frozenset(map(_real, skip)), (_real(path),), litter=litter)

    @cached_property
    def _entries(self) -> list[os.DirEntry[str]]:
        if len(self.trail) > MAX_DEPTH:
            raise MirageError(f"{self.path} is more than {MAX_DEPTH} folders deep, the limit.")
        try:
            with os.scandir(self.path) as entries:
                return sorted((it for it in entries if self.litter or not _is_litter(it.name)), key=_name)
        except OSError as error:
            raise MirageError(f"Cannot list {self.path}: {error.strerror}.") from error

    @cached_property
    def others(self) -> list[Path]:
        """The files directly inside that are not among `images`."""
        named = (entry for entry in self._entries if not entry.name.lower().endswith(EXTENSIONS))
        return [self.path / entry.name for entry in named if not _is_folder(entry)]

    @cached_property
    def images(self) -> list[Path]:
        """The pictures directly inside. A broken link is among them, so that reading it names it."""
        named = (entry for entry in self._entries if entry.name.lower().endswith(EXTENSIONS))
        return [self.path / entry.name for entry in named if not _is_folder(entry)]

    @cached_property
    def folders(self) -> list["Folder"]:
        found = []
        for entry in filter(_is_folder, self._entries):
            path = self.path / entry.name
            real = _real(path)
            loops = any(above.is_relative_to(real) for above in self.trail)
            if not (loops or real in self.skip or is_ours(path)):
                alias = entry.is_symlink() and any(_reaches(above, real) for above in self.trail)
                found.append(Folder(path, self.skip, (*self.trail, real), alias, self.litter))
        return found

    def tree(self) -> Iterator["Folder"]:
        """This folder and all below it."""
        yield self
        for folder in self.folders:
            if not folder.alias:
                yield from folder.tree()

    def walk(self) -> Iterator[Path]:
        """The pictures at any depth."""
        return (path for folder in self.tree() for path in folder.images)


def is_ours(folder: Path) -> bool:
    """Whether it is a dataset or a work folder of this program, whose pictures have defects."""
    return any(os.path.lexists(folder / mark) for mark in ("mirage.json", "work/.mirage", ".mirage"))


def _name(entry: os.DirEntry[str]) -> str:
    return entry.name


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links.


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()  # noqa: PTH112


def _is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _LITTER


def _reaches(top: Path, target: Path) -> bool:
    return target.is_relative_to(top) and not any(map(_is_litter, target.relative_to(top).parts))


def list_images(folder: Path) -> list[Path]:
    """Every picture below a folder, sorted."""
    return sorted(Folder.open(folder).walk(), key=lambda path: path.parts)


def pair_by_name(images: Path, masks: Path) -> list[tuple[Path, Path]]:
    """Each picture with its mask. The two folders may be one, or one may lie inside the other."""
    pictures = sorted(Folder.open(images, [masks]).walk(), key=lambda path: path.parts)
    labels = list(Folder.open(masks, [images]).walk())
    if _real(images) == _real(masks):
        pictures = [path for path in pictures if not MASK_SUFFIX.search(path.stem)]
        labels = [path for path in labels if MASK_SUFFIX.search(path.stem)]
    if not pictures:
        raise MirageError(f"{images} has no pictures ({FORMATS}).")
    index = defaultdict(list)
    for label in labels:
        stem = _stem(label, masks)
        # The last form is for masks named after the whole file, as in 001.jpg.png.
        for name in {stem, MASK_SUFFIX.sub("", stem), without_extension(stem)}:
            index[name.casefold()].append((name, stem, label))
    owners: dict[Path, Path] = {}
    for picture in pictures:
        near = index[(wanted := _stem(picture, images)).casefold()]
        near = [it for it in near if it[1] == wanted] or [it for it in near if it[0] == wanted] or near
        if not near:
            raise MirageError(
                f"No mask in {masks} for {picture}. "
                "A mask has its picture's name and subfolder, with any extension and perhaps _mask or _gt."
            )
        if len(near) > 1:
            raise MirageError(f"{picture} has several masks: {some([it[2] for it in near])}. Keep one.")
        if (first := owners.setdefault(mask := near[0][2], picture)) != picture:
            raise MirageError(
                f"The mask {mask} fits several pictures: {some([first, picture])}. Rename them."
            )
    if spare := sorted(set(labels) - set(owners)):
        raise MirageError(f"No picture in {images} for {some(spare)}. Add it or remove the mask.")
    return [(picture, mask) for mask, picture in owners.items()]


def _stem(path: Path, folder: Path) -> str:
    return unicodedata.normalize("NFC", without_extension(path.relative_to(folder).as_posix()))


def without_extension(name: str) -> str:
    return name.rpartition(".")[0] if name.lower().endswith(EXTENSIONS) else name
