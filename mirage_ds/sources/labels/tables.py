"""Tables with a row for each photo: classes, boxes, masks or splits, or only a camera's log."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from mirage_ds.sources.folders import EXTENSIONS
from mirage_ds.sources.labels.grid import NOTHING, Column, find_columns
from mirage_ds.sources.labels.marks import Mark, Statement, is_clean
from mirage_ds.sources.labels.unknown import divides
from mirage_ds.sources.matching import Index
from mirage_ds.sources.names import Kind, is_bookkeeping, kind_of, words_of

_TRUE, _FALSE = {"1", "1.0", "true", "yes", "y", "x"}, {"0", "0.0", "false", "no", "n"}
_CLASS = {"label", "labels", "class", "classes", "target", "tag", "tags", "annotation", "choice"}
_REGION = re.compile(r"x ?min|xtl|bbox|box|polygon|points|rle|encoded ?pixels|segmentation|region shape.*")
_BARE = "it lists some photos without saying what for. Name it good or defects, as in defects.txt"
_UNCLEAR = (
    "does not say which of its values mean good. Name the column `defective` with 1 for a defect, or "
    "write `good` for each good photo"
)

Verdicts = list[list[Mark] | None]
"""For each row its defects, or None where a column does not say."""


def read_table(
    file: Path, text: str, index: Index, mask_at: Callable[[str], Path | None]
) -> list[Statement] | None:
    """None if it lists no photo, and no statements if it only describes them."""
    if (parsed := find_columns(text, index.knows, spaces=file.suffix.lower() in (".txt", ".lst"))) is None:
        return None
    photos, columns = _with_folders(*parsed, index)
    ticks = columns[0].values if len(columns) == 1 and not columns[0].name else set()
    if ticks and ticks <= {"1", "0", "-1"} and ("-1" in ticks or file.parent.parent.name == "ImageSets"):
        return _class_list(file, photos, columns[0])
    named = kind_of(re.sub(r"(?i)[ _-]?(list|files|names)$", "", file.stem))
    splits = [it for it in columns if it.values and {*map(kind_of, it.values)} <= {Kind.TRAIN, Kind.HELD_OUT}]
    judged = [(it, _verdicts(file, it, mask_at)) for it in columns if it not in splits]
    read = [verdicts for _, verdicts in judged if verdicts]
    if not read and named in (Kind.GOOD, Kind.DEFECT):
        read = [[[] if named is Kind.GOOD else [Mark(file)] for _ in photos.cells]]
    only_defects = named is Kind.DEFECT or any(
        kind_of(it.name) is Kind.DEFECT or _is_region(it) or {*map(kind_of, it.values)} == {Kind.DEFECT}
        for it in columns
    )
    # A column that says OK throughout may be the camera's, and then settles nothing.
    settled = any(said and (any(said) or _is_class(it)) for it, said in judged)
    open_ = [it for it, said in judged if not said and _sorts(it) and (_is_flag(it) or not settled)]
    bare = not (read or open_ or named is Kind.TRAIN) and _lists_some(file, photos, index)
    statements = []
    for row, photo in enumerate(photos.cells):
        said = [marks for verdicts in read if (marks := verdicts[row]) is not None]
        found = [mark for marks in said for mark in marks]
        held_out = named is Kind.HELD_OUT or any(kind_of(it.cells[row]) is Kind.HELD_OUT for it in splits)
        # Beside ticks for one defect, a column of ticks may be that of another.
        unread = [
            it.name or min(it.values) for it in open_ if not settled or it.cells[row].casefold() in _TRUE
        ]
        doubt = f"its column {unread[0]!r} {_UNCLEAR}" if unread else _BARE * bare
        doubt *= not (found or held_out or (said and named in (Kind.GOOD, Kind.DEFECT)))
        if read or doubt or held_out:
            lists_all = bool(read) and not (only_defects and said)
            statements.append(Statement(photo, found, lists_all, held_out, bool(said), doubt))
    return statements


def _class_list(file: Path, photos: Column, ticks: Column) -> list[Statement]:
    """In VOC's `<class>_<split>.txt`, -1 is a photo without the class, and 0 one where it is hard to see."""
    name = file.stem.rpartition("_")[0] or file.stem
    clean, mark = ("1", Mark(file)) if is_clean(name) else ("-1", Mark(file, name))
    return [
        Statement(photo, [] if tick == clean else [mark], lists_all=True)
        for photo, tick in zip(photos.cells, ticks.cells, strict=True)
    ]


def _lists_some(file: Path, photos: Column, index: Index) -> bool:
    """A list that lacks some photos of a folder may well be that of its rejects, unless it is of a split."""
    listed = Counter(path.parent for path in {it for cell in photos.cells for it in index.named(file, cell)})
    return "ImageSets" not in file.parts and any(count < index.count(it) for it, count in listed.items())


def _with_folders(photos: Column, columns: list[Column], index: Index) -> tuple[Column, list[Column]]:
    """Where names repeat from lot to lot, a column gives the folder."""
    for column in columns:
        if len(set(photos.cells)) < len(photos.cells) and index.folder_names.issuperset(column.cells):
            paths = [f"{folder}/{name}" for folder, name in zip(column.cells, photos.cells, strict=True)]
            return Column(photos.name, paths), columns
    return photos, columns


def _is_flag(column: Column) -> bool:
    return bool(column.values) and column.values <= _TRUE | _FALSE


def _is_region(column: Column) -> bool:
    return bool(_REGION.fullmatch(column.name))


def _is_class(column: Column) -> bool:
    return not _CLASS.isdisjoint(column.name.split())


def _verdicts(file: Path, column: Column, mask_at: Callable[[str], Path | None]) -> Verdicts | None:
    """None for a column that says nothing of defects, or nothing that can be understood."""
    heading = kind_of(re.sub(r"^(is|has) ", "", column.name))
    folded = [cell.casefold() for cell in column.cells]
    empty = [cell in NOTHING or cell in _FALSE for cell in folded]
    masks = [mask_at(cell) if cell.lower().endswith(EXTENSIONS) else None for cell in column.cells]
    if any(masks):
        return [
            [] if no else [Mark.of_mask(it) if it else Mark(file)]
            for it, no in zip(masks, empty, strict=True)
        ]
    if _is_region(column):
        return [[] if cell in NOTHING else [Mark(file)] for cell in folded]
    if heading is Kind.GOOD and _is_flag(column):
        return [[] if cell in _TRUE else [Mark(file)] for cell in folded]
    kinds = [kind_of(cell) for cell in column.cells]
    worded = any(map(words_of, column.values - _TRUE - _FALSE))
    if not (heading is Kind.DEFECT or {Kind.GOOD, Kind.DEFECT} & {*kinds} or (_is_class(column) and worded)):
        return None
    verdicts: Verdicts = []
    for cell, no in zip(column.cells, empty, strict=True):
        if is_clean(cell) or (no and (heading is Kind.DEFECT or cell.casefold() == "none")):
            verdicts.append([])
        else:
            verdicts.append(None if cell.casefold() in NOTHING else [Mark(file, cell if worded else "")])
    return verdicts


def _sorts(column: Column) -> bool:
    """Whether a column may put the photos into classes, which are no lots, cameras or shifts."""
    if _is_class(column) or (not column.name and _is_flag(column)):
        return bool(column.values)
    return not any(map(is_bookkeeping, column.name.split())) and divides(column.cells)
