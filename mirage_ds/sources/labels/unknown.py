"""Whether a file in a format that is not read holds labels. A camera's settings or a log do not."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from mirage_ds.sources.folders import EXTENSIONS
from mirage_ds.sources.matching import Index
from mirage_ds.sources.names import Kind, hints_at_defect, is_bookkeeping, kind_of, words_of

_LABEL_WORDS = {
    *("label", "labels", "annotation", "annotations", "class", "classes", "bbox", "bndbox", "box", "boxes"),
    *("polygon", "polygons", "points", "regions", "shapes", "objects", "segmentation", "rle", "verdict"),
}
_PICTURE_END = re.compile("|".join(map(re.escape, sorted(EXTENSIONS, reverse=True))), re.IGNORECASE)
_NAME_START = re.compile(r"""["'<>=/\\,\n\ufffd\x01-\x1f]""")
_NUMBERS = re.compile(r"([^\s,;]+[ ,;\t]+)?([-\d.]+[ ,;\t]+){3,}[^\s,;]+")
_SNIFFED = 2**20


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


def vocabulary(text: str, photos: Sequence[Path]) -> frozenset[str]:
    """Its words, without ids, dates and the photos' names. A lone digit is a class, so it counts as one."""
    words = (word for word in re.findall(r"[^\W_]+", text[:_SNIFFED]) if word.isalpha())
    own = {word for photo in photos for word in words_of(photo.name)}
    found = {word for word in words_of(" ".join(set(words))) if word not in own and not is_bookkeeping(word)}
    return frozenset(found | ({text.strip()} if len(text.strip()) == 1 else set()))


def holds_labels(file: Path, text: str, words: frozenset[str]) -> bool:
    """By its name, its folder, a first line like a box, or its words."""
    if is_named_as_labels(file) or kind_of(file.parent.name) is Kind.LABELS:
        return True
    box = _NUMBERS.fullmatch(text.lstrip()[:300].partition("\n")[0].strip())
    return bool(box or words & _LABEL_WORDS) or any(map(hints_at_defect, [file.stem, *words]))


def tell_photos_apart(vocabularies: Mapping[Path, frozenset[str]], photos: int) -> bool:
    """Of the files named after one folder's photos. A camera writes the same words for every photo."""
    return len(vocabularies) < 0.8 * photos or len(set(vocabularies.values())) > 1
