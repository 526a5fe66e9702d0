"""Files that speak of photos in terms that are not known. Only one that cannot sort them is ignored."""

import re
from collections.abc import Collection, Mapping
from itertools import zip_longest
from pathlib import Path

from mirage_ds.sources.folders import EXTENSIONS
from mirage_ds.sources.matching import Index
from mirage_ds.sources.names import Kind, hints_at_defect, is_serial, kind_of, words_of

_LABEL_WORDS = {
    *("label", "labels", "annotation", "annotations", "class", "classes", "bbox", "bndbox", "box", "boxes"),
    *("polygon", "polygons", "points", "regions", "shapes", "objects", "segmentation", "rle", "verdict"),
}
_PICTURE_END = re.compile("|".join(map(re.escape, sorted(EXTENSIONS, reverse=True))), re.IGNORECASE)
_NAME_START = re.compile(r"""["'<>=/\\,\n\ufffd\x01-\x1f]""")


def is_named_as_labels(file: Path) -> bool:
    return any(kind_of(word) is Kind.LABELS for word in words_of(file.stem))


def mentioned(file: Path, text: str, index: Index) -> list[Path]:
    """The photos whose file names stand in a text."""
    text = re.sub(r"\\u([0-9a-fA-F]{4})", lambda match: chr(int(match[1], 16)), text)
    names = set()
    for match in _PICTURE_END.finditer(text):
        name = _NAME_START.split(text[max(0, match.start() - 200) : match.end()])[-1]
        # Tools put an id before the name of an upload.
        names |= {name.strip(), name.partition("-")[2], re.split(r"[ \[{]", name)[-1]}
    return [photo for name in sorted(filter(index.knows, names)) for photo in index.named(file, name)]


def divides(values: Collection[str]) -> bool:
    """Whether these values, one for each photo, may be classes. Times and measurements are not."""
    if all(re.fullmatch(r"-?\d?(\.0)?", value) for value in values):
        return len(set(values)) > 1
    return len({"#" if is_serial(it) else it and tuple(words_of(it)) for it in set(values)}) > 1


def are_settings(texts: Mapping[Path, str], photos: int) -> bool:
    """Whether the files that are named after one folder's photos say the same of all, as a camera's do."""
    cells = [re.findall(r"[\w.:+-]+", text.replace(file.stem, "")) for file, text in texts.items()]
    words = words_of(" ".join([next(iter(texts)).parent.name, *cells[0]]))
    if len(texts) < photos or not words_of(" ".join(cells[0])) or _LABEL_WORDS.intersection(words):
        return False
    return not any(map(hints_at_defect, words)) and not any(map(divides, zip_longest(*cells, fillvalue="")))
