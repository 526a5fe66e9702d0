"""The one reader of a folder of photos: every photo with what its folders, masks and label files say."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from mirage_ds.errors import MirageError
from mirage_ds.iterating import grouped
from mirage_ds.sources.companions import find_companions
from mirage_ds.sources.findings import Found, Survey
from mirage_ds.sources.folders import EXTENSIONS, OTHER_PICTURES, Folder
from mirage_ds.sources.labels.files import Said, read_label_files
from mirage_ds.sources.labels.marks import Mark, Statement
from mirage_ds.sources.layouts import Layout, Place, start
from mirage_ds.sources.matching import Index, fold, tokens
from mirage_ds.sources.names import Kind, kind_of
from mirage_ds.sources.outside import concerning, labels_around
from mirage_ds.sources.public_sets import Listed
from mirage_ds.sources.reasons import Cause, Reason
from mirage_ds.text import some


def absolute(path: Path) -> Path:
    """Without `.` and `..`, so that it has a name, but with its links, so that it has the one typed."""
    return path.resolve() if ".." in path.parts else path.absolute()


def survey(
    folder: Path, *, skip: Sequence[Path] = (), products: Collection[str] = (), splits: bool = True
) -> Survey:
    """`products` are names of categories. Without `splits`, no picture of a test split is opened."""
    root, layout = Folder.open(absolute(folder), skip), Layout({fold(name) for name in products})
    try:
        layout.visit(root, start(root.path))
        found = Survey(root.path, layout.places)
        _read(root, layout, found, splits=splits)
    except OSError as error:
        raise MirageError(f"Cannot read {error.filename}: {error.strerror}.") from error
    for top, rows in layout.visa.items():
        found.photos |= {row.image: _visa_photo(top, row) for row in rows}
        found.visa |= {row.image for row in rows}
    return found


def _read(root: Folder, layout: Layout, found: Survey, *, splits: bool) -> None:
    places = dict(layout.places)
    pictures = sorted((path for folder in layout.folders for path in folder.images), key=str)
    overlays = _overlays(pictures, places)
    pictures = [path for path in pictures if path not in overlays]
    files = [path for folder in layout.folders if not places[folder.path].drawn for path in folder.others]
    found.skipped = sorted(path for path in files if path.suffix.lower() in OTHER_PICTURES)
    if stems := {path.stem for path in pictures if not places[path.parent].good}:
        for file in labels_around(root, stems, found.looks):
            places[file.parent] = Place(root.path, labels=file.parent)
            (pictures if file.name.lower().endswith(EXTENSIONS) else files).append(file)
    examined = {path for path in pictures if splits or not places[path.parent].split}
    companions = find_companions(root.path, pictures, examined, places, found.looks)
    for path in pictures:
        if path not in companions.reasons:
            found.photos[path] = Found(path, places[path.parent], held_out=bool(places[path.parent].split))
        elif path.parent in layout.places:
            found.others[path] = companions.reasons[path]
    index = Index(found.photos, {folder for folder, place in places.items() if place.good})
    said = read_label_files(files, index, companions.reasons.keys())
    for picture, mark, photos in companions.links:
        said[picture] = [(Statement("", [mark] if mark else []), photos)]
    _note_all(said, found, index)
    for labels in sorted({place.labels for place in layout.places.values() if place.labels}):
        found.homes.setdefault(labels.parent, labels)
    _doubt_strays(companions.strays, found, index)
    for overlay in overlays:
        owners = [found.photos[path] for path in index.of_mask(overlay)]
        found.others[overlay] = Reason(Cause.OVERLAY, owners[0].path if owners else None)
        for photo in owners:  # Some tools write one for every photo, so a label has the last word.
            if not photo.labelled and (photo.path.parent == overlay.parent or not photo.place.good):
                _note(photo, overlay, Statement("", [Mark(overlay)]), [])


def _overlays(pictures: Sequence[Path], places: dict[Path, Place]) -> dict[Path, None]:
    """Those in a folder of such, and those named as `7_vis.png` is beside `7.jpg`."""
    names = {tokens(path.stem) for path in pictures}
    return {
        path: None
        for path in pictures
        if places[path.parent].drawn or (kind_of(path.stem) is Kind.DRAWN and tokens(path.stem)[:-1] in names)
    }


def _note_all(said: dict[Path, Said], found: Survey, index: Index) -> None:
    outside = {file: said.pop(file) for file in list(said) if file.parent not in found.places}
    for file in concerning(found.root, outside, len(found.photos)):
        said[file] = [
            (it, [path for path in photos if not found.photos[path].place.good])
            for it, photos in outside[file]
        ]
    for file, statements in said.items():
        for statement, photos in statements:
            for path in photos:
                _note(found.photos[path], file, statement, photos)
        if any(it.lists_all or (it.judges and photos and not it.doubt) for it, photos in statements):
            found.homes.setdefault(index.home(file), file)


def _note(photo: Found, file: Path, statement: Statement, fitting: list[Path]) -> None:
    photo.held_out |= statement.held_out
    photo.lists_all |= statement.lists_all
    if statement.doubt:
        question = (
            f"{some([file])} may say which photos show defects, but {statement.doubt}. "
            "If it holds no labels, move it away or put the good photos in a folder named good."
        )
        photo.doubt = Reason(Cause.UNCLEAR, file, question)
    elif statement.judges:
        photo.labelled = True
        photo.labels += [
            mark
            for mark in statement.marks
            if not mark.is_mask or mark.origin not in (it.origin for it in photo.labels)
        ]
        photo.rivals = fitting if len(fitting) > 1 and statement.marks else photo.rivals


def _doubt_strays(strays: Sequence[Path], found: Survey, index: Index) -> None:
    used = {mark.origin for photo in found.photos.values() for mark in photo.labels} if strays else ()
    for group in grouped((path.parent, path) for path in strays if path not in used).values():
        question = (
            f"These look like masks, but no photo has their names: {some(group)}. Name each after its photo, "
            "as 7_mask.png for 7.jpg. If they are photos, put them in a good folder of their own product."
        )
        for path in index.below(group[0]):
            found.photos[path].doubt = Reason(Cause.UNCLEAR, group[0], question)


def _visa_photo(top: Path, row: Listed) -> Found:
    category = top / row.category.replace("/", "_")
    # The split file has no defect types. `bad` is the folder that VisA's own conversion puts them in.
    place = Place(category, good=row.normal, train=row.train, defect="" if row.normal else "bad")
    masks = [Mark.of_mask(row.mask)] if row.mask and not row.normal and os.path.lexists(row.mask) else []
    return Found(row.image, place, held_out=not row.train, labels=masks, labelled=True)
