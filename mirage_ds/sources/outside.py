"""The labels that lie outside SOURCE: `ds/labels/train` and `ds/coco.json` for `ds/images/train`."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from mirage_ds.errors import MirageError
from mirage_ds.iterating import grouped
from mirage_ds.sources.flatness import Look
from mirage_ds.sources.folders import Folder, without_extension
from mirage_ds.sources.labels.files import Said
from mirage_ds.sources.labels.unknown import is_named_as_labels
from mirage_ds.sources.looks import LARGE, Looks
from mirage_ds.sources.names import Kind, is_generic, kind_of
from mirage_ds.sources.text_files import MAX_CSV_BYTES

_NEIGHBOURS = 30
"""A folder with more entries than this is a home or downloads folder, and only names count in it."""
_LISTS = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".xlsx")


def labels_around(root: Folder, stems: Collection[str], looks: Looks) -> Iterator[Path]:
    """Files that may label the photos in `root`, which have these stems."""
    for inner in (root.path, *root.path.parents[:2]):
        if inner.parent == inner:
            return
        with suppress(MirageError):  # What lies outside SOURCE need not be readable.
            above = Folder.open(inner.parent, root.skip)
            lists = [file for file in above.others if file.suffix.lower() in _LISTS]
            few = len(lists) <= _NEIGHBOURS
            lists = [file for file in lists if is_named_as_labels(file) or (few and _is_small(file))]
            near = _is_near(above.path, root.path)
            yield from (file for file in lists if near or _may_name(file, root.path))
            beside = [it for it in above.folders if it.path != inner]
            if not near or any(_is_rival(it, inner, stems) for it in beside):
                continue
            few, below = len(beside) <= _NEIGHBOURS, root.path.relative_to(inner)
            for folder in beside:
                named = kind_of(folder.path.name) is Kind.LABELS or folder.path.name == "ImageSets"
                with suppress(MirageError):
                    if named or (few and _mirrors(folder, below, stems, looks)):
                        yield from [file for it in folder.tree() for file in (*it.images, *it.others)]


def _may_name(file: Path, root: Path) -> bool:
    """A list from afar counts only if its paths lead through `root`. Most need not be parsed to tell."""
    unescaped = max(re.findall(r"[A-Za-z0-9]+", root.name), key=len, default="")
    with suppress(OSError):
        return not _is_small(file) or unescaped.encode() in file.read_bytes()
    return False


def _is_rival(folder: Folder, own: Path, stems: Collection[str]) -> bool:
    """Whether `masks` beside both is rather about that folder: `images` or `bad`, with the same names."""
    likelier = kind_of(folder.path.name) is Kind.DEFECT or (
        is_generic(folder.path.name) and (not is_generic(own.name) or folder.path.name.lower() == "images")
    )
    with suppress(MirageError):
        return likelier and any(path.stem in stems for path in folder.walk())
    return False


def _is_near(above: Path, root: Path) -> bool:
    """Whether only folders such as `images` and `train` lie between the two."""
    way = [root, *root.parents][: len(root.parts) - len(above.parts) - 1]
    return all(is_generic(inner.parent.name) or _is_split(inner) for inner in way)


def _mirrors(folder: Folder, below: Path, stems: Collection[str], looks: Looks) -> bool:
    """Whether a folder of any name holds masks or texts that are mostly named after the photos."""
    inside = Folder.open(folder.path / below)
    files = inside.images or inside.others
    named = [file for file in files if without_extension(file.stem) in stems]
    if not named or 2 * len(named) < len(files):
        return False
    if not inside.images:
        return True
    ends = (min(named, key=looks.density), max(named, key=looks.density))
    drawn = all(looks.density(it) < 1 and looks.content(it).look is Look.MASK for it in ends)
    return drawn and looks.content(ends[0]).figure < LARGE


def _is_small(file: Path) -> bool:
    with suppress(OSError):
        return file.stat().st_size <= MAX_CSV_BYTES
    return False


def _is_split(folder: Path) -> bool:
    return kind_of(folder.name) in (Kind.TRAIN, Kind.HELD_OUT)


def concerning(root: Path, said: Mapping[Path, Said], photos: int) -> Iterator[Path]:
    """Those files outside `root` that are about its photos, and do not merely share a few names with them."""
    # A folder named images or train is a part of the set around it.
    is_part = is_generic(root.name) or _is_split(root)
    for top, files in grouped((it if it.parent in root.parents else it.parent, it) for it in said).items():
        statements = [pair for file in files for pair in said[file]]
        fitting = [it for it, owners in statements if owners]
        if not fitting:
            continue
        by_path = any(root.name in it.photo.replace("\\", "/").split("/")[:-1] for it in fitting)
        if top in files and not _is_near(top.parent, root):
            belongs = by_path
        elif top in files and fitting[0].doubt and not fitting[0].photo:
            # Nothing in it is understood, so its name or most of the photos' names must speak for it.
            covers = fitting[0].judges and len(set(statements[0][1])) > max(1, photos / 2)
            belongs = covers or (is_part and top.suffix != ".txt")
        else:
            belongs = is_part or by_path or 2 * len(fitting) >= len(statements)
        if belongs:
            yield from files
