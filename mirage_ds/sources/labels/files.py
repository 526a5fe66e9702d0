"""Telling label files from the other files near photos, and reading them."""

import json
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import yaml

from mirage_ds.errors import MirageError
from mirage_ds.sources.folders import OTHER_PICTURES, is_ours, without_extension
from mirage_ds.sources.labels import unknown
from mirage_ds.sources.labels.json_labels import as_table, read_json_labels
from mirage_ds.sources.labels.marks import MALFORMED, Statement
from mirage_ds.sources.labels.tables import read_table
from mirage_ds.sources.labels.xml_labels import read_xml_labels
from mirage_ds.sources.labels.yolo import class_names, read_yolo
from mirage_ds.sources.matching import Index
from mirage_ds.sources.names import Kind, kind_of

MAX_LABEL_BYTES = 256 * 2**20
_TABLES = (".csv", ".tsv", ".txt", ".lst")
_JSON_LINES = (".jsonl", ".ndjson", ".manifest")
_TEXTS = (*_TABLES, *_JSON_LINES, ".json", ".geojson", ".xml", ".yaml", ".yml")
_ARCHIVES = (".xlsx", ".xlsm", ".ods", ".zip")
_BINARY = (".xls", ".parquet", ".pkl", ".tfrecord", ".record", ".hdict", ".mat", ".npy", ".npz", ".roi")
_SUFFIXES = (*_TEXTS, *_ARCHIVES, *_BINARY)
_PHOTO_TOOLS = (*OTHER_PICTURES, ".xmp", ".aae", ".pp3", ".dop", ".md5", ".sha1", ".sha256", ".bak", ".pdf")
_MASK_FORMATS = (".gif", ".pbm", ".pgm")
"""Named after a photo, these are its mask. A raw or HEIC file of that name is the photo again."""
_VERDICTS = ("predictions.csv", "predictions.json", "regions.csv")
"""What `predict` writes. A model's guesses are no labels."""
_START = 2**22
"""Bytes of a binary file, or of a text in an archive, in which photos' names are sought."""
_UNREAD = "mirage-ds does not read its format. Export the labels as labelme, COCO, YOLO, VOC, CVAT or CSV"

Said = list[tuple[Statement, list[Path]]]
"""Each statement with the photos that it may mean."""


def read_label_files(files: Collection[Path], index: Index, masks: Collection[Path]) -> dict[Path, Said]:
    """What each says of the photos in `index`. A table may name one of `masks` for a photo."""
    reader = _Reader(index, masks)
    files = [it for it in files if it.name not in _VERDICTS or not is_ours(it.with_name("heatmaps"))]
    said = {it: reader.read(it) for it in files if it.suffix.lower() in _SUFFIXES or reader.is_note(it)}
    for file in (it for it in files if it.suffix.lower() in _MASK_FORMATS):
        said[file] = _doubt(
            "it is in a picture format that is not read. Convert it to PNG", index.of_mask(file)
        )
    for (folder, _), family in reader.unread.items():
        if not unknown.are_settings(family, index.count(folder)):
            said |= {file: _doubt(_UNREAD, reader.owners(file)) for file in family}
    return said


def _doubt(doubt: str, photos: list[Path]) -> Said:
    return [(Statement("", doubt=doubt), photos)] if photos else []


class _Reader:
    def __init__(self, index: Index, masks: Collection[Path]) -> None:
        self._index, self._masks, self._classes = index, masks, cache(class_names)
        self._masks_by_name = {mask.name.casefold(): mask for mask in masks}
        self.unread: dict[tuple[Path, str], dict[Path, str]] = defaultdict(dict)
        """By the photos' folder and the extension, the texts of files that are named after photos."""

    def owners(self, file: Path) -> list[Path]:
        return self._index.beside(file, without_extension(file.stem))

    def is_note(self, file: Path) -> bool:
        """Whether a file of any other extension is a short text named after a photo."""
        if file.suffix.lower() in _PHOTO_TOOLS or not self.owners(file) or not file.is_file():
            return False
        with suppress(OSError), file.open("rb") as opened:
            return 0 < len(start := opened.read(2**16)) < 2**16 and b"\0" not in start
        return False

    def read(self, file: Path) -> Said:
        """Nothing for a file that is no label file."""
        own = self.owners(file)
        try:
            content = _content(file)
        except (OSError, MirageError) as error:
            return self._unknown(file, "", own, f"it cannot be read: {getattr(error, 'strerror', error)}")
        # Undecodable bytes matter only if the file turns out to hold labels.
        text = content.decode("utf-8-sig", errors="replace")
        garbled, text = "\0" in text or "\ufffd" in text, text.replace("\0", "").lstrip("\ufffd")
        try:
            statements = self._parse(file, text, own)
        except (ElementTree.ParseError, yaml.YAMLError, *MALFORMED) as error:
            doubt = f"it is damaged ({error}). Export it again"
            return self._unknown(file, text, own, doubt)
        if statements is None:
            return self._unknown(file, text, own, _UNREAD)
        if statements and garbled and file.suffix.lower() != ".xml":
            doubt = 'it is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8")'
            return _doubt(doubt, own or self._index.below(file))
        if own and len(statements) == 1 and not statements[0].lists_all:
            return [(statements[0], own)]  # A photo and its label are often renamed together.
        if kind_of(file.stem) is Kind.HELD_OUT:
            statements = [replace(it, held_out=True) for it in statements]
        return [(it, self._index.named(file, it.photo)) for it in statements]

    def _parse(self, file: Path, text: str, own: list[Path]) -> list[Statement] | None:
        suffix, table = file.suffix.lower(), None
        if suffix == ".xml":
            return read_xml_labels(file, ElementTree.parse(file).getroot())
        if suffix == ".txt" and (own or text.strip()) and (found := read_yolo(file, text, self._classes)):
            return found
        if suffix == ".json":
            content = json.loads(text)
            if (statements := read_json_labels(file, content)) is not None:
                return statements
            table = as_table(content)
        elif suffix in _JSON_LINES:
            table = as_table([json.loads(line) for line in text.splitlines() if line.strip()])
        elif suffix in (".yaml", ".yml") and unknown.mentioned(file, text, self._index):
            table = as_table(yaml.load(text, yaml.BaseLoader))
        elif suffix in _TABLES:
            table = text
        if own or not table:
            return None
        return read_table(file, table, self._index, lambda cell: self._mask_at(file, cell))

    def _mask_at(self, file: Path, cell: str) -> Path | None:
        written = Path(os.path.normpath(file.parent / cell.replace("\\", "/")))
        return written if written in self._masks else self._masks_by_name.get(written.name.casefold())

    def _unknown(self, file: Path, text: str, own: list[Path], doubt: str) -> Said:
        suffix = file.suffix.lower()
        if own and text and doubt is _UNREAD and suffix not in (*_ARCHIVES, *_BINARY):
            self.unread[own[0].parent, suffix][file] = text[: 2**16]
            return []
        if photos := own or unknown.mentioned(file, text, self._index):
            return _doubt(doubt, photos)
        # A text or YAML file of that name only lists the classes.
        blind = unknown.is_named_as_labels(file) and suffix not in (".txt", ".yaml", ".yml")
        return [(Statement("", judges=False, doubt=doubt), self._index.below(file))] if blind else []


def _content(file: Path) -> bytes:
    """Of an archive, such as a workbook or a tool's export, the start of its texts."""
    suffix = file.suffix.lower()
    if not file.is_file():
        raise MirageError("it is not a file. Replace it")
    if suffix in _ARCHIVES:
        parts = []
        with (
            suppress(zipfile.BadZipFile, RuntimeError, zlib.error, EOFError),
            zipfile.ZipFile(file) as archive,
        ):
            for name in [it for it in archive.namelist() if it.lower().endswith(_TEXTS)][:24]:
                with archive.open(name) as member:
                    parts.append(member.read(_START))
        return b"\n".join(parts)
    if suffix in _TEXTS and file.stat().st_size > MAX_LABEL_BYTES:
        raise MirageError(f"it is larger than {MAX_LABEL_BYTES // 2**20} MiB, the limit. Split it")
    with file.open("rb") as opened:
        return opened.read() if suffix in _TEXTS else opened.read(_START)
