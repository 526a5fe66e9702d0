"""Finding the defect-free training photos below SOURCE, by category."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from mirage_ds.errors import MirageError
from mirage_ds.iterating import grouped
from mirage_ds.sources.findings import Found, Survey
from mirage_ds.sources.flatness import Look
from mirage_ds.sources.folders import FORMATS, is_ours
from mirage_ds.sources.lookalikes import doubt_namesakes, doubt_twin_folders
from mirage_ds.sources.matching import fold
from mirage_ds.sources.names import Kind, kind_of
from mirage_ds.sources.public_sets import AITEX_GOOD, VISA, VISA_CATEGORIES, Terms, terms_of
from mirage_ds.sources.reasons import NO_PHOTOS, Cause, Reason
from mirage_ds.sources.sorting import sort_by_file_name, sort_by_folder
from mirage_ds.sources.survey import absolute, survey
from mirage_ds.text import printable, some

__all__ = ["PhotoFile", "Source", "UnclearSource", "absolute", "category_name", "find_photos"]


@dataclass(frozen=True)
class PhotoFile:
    path: Path
    file: str
    """The POSIX path relative to SOURCE. It names a link, never the link's target."""


@dataclass(frozen=True)
class Source:
    """Every path in it is spelled as `PhotoFile.file` is."""

    categories: dict[str, list[PhotoFile]]
    terms: dict[str, Terms] = field(default_factory=dict)
    """Only of the categories that are recognisably from a public dataset."""
    left_out: tuple[str, ...] = ()
    """Folders and files that might hold defects. Masks and test splits are not listed."""
    skipped: tuple[str, ...] = ()
    """Picture files in formats that are not read."""
    reasons: dict[str, str] = field(default_factory=dict)
    """For each picture that was left out, why: "marked by a mask or a label file (2.json)"."""
    notes: tuple[str, ...] = ()
    """Sentences for the user: one for each cause of leaving out, apart from test folders, and `skipped`."""

    def why(self, file: str) -> str | None:
        """Why a picture is not taken. None if it is, or if it is not there."""
        return self.reasons.get(file)


class UnclearSource(MirageError):
    """SOURCE is ambiguous, or has no good photo. `source` holds what is surely good, and why no more."""

    def __init__(self, message: str, source: Source | None = None) -> None:
        super().__init__(message)
        self.source = source or Source({})


def find_photos(source: Path, *, skip: Sequence[Path] = (), products: Collection[str] = ()) -> Source:
    """`skip` holds the output and work folders, which may lie inside `source`.

    Folders that are named in `products` may look alike.
    """
    _refuse_defect_source(absolute(source))
    found = survey(source, skip=skip, splits=False)
    reasons = _judge(found, {fold(name) for name in products})
    result = _report(found, reasons)
    if question := next((it.question for it in reasons.values() if it.question), None):
        raise UnclearSource(question, result)
    if not result.categories:
        causes = "; ".join(dict.fromkeys(it.cause for it in reasons.values()))
        notes = f"Left out as possible defects: {some(result.left_out)}. " * bool(result.left_out)
        notes += f"The pictures there are: {causes}. " * bool(causes)
        if marked := next((it.witness for it in reasons.values() if it.cause is Cause.MARKED), None):
            notes += f"If labels such as {some([marked])} mark no defects, move them away. "
        notes += f"Not in those formats: {some(result.skipped)}. " * bool(result.skipped)
        raise UnclearSource(
            f"No defect-free training photos in {source} ({FORMATS}). {notes}"
            "Put good photos in a folder named good, or name their own folder as SOURCE.",
            result,
        )
    return result


def _judge(found: Survey, products: Collection[str]) -> dict[Path, Reason]:
    """Every picture that is not a good training photo."""
    reasons = {path: reason for path, photo in found.photos.items() if (reason := _against(photo, found))}
    unsure = [it for path, it in found.photos.items() if path not in reasons and not it.place.good]
    for group in grouped((it.path.parent, it.path) for it in unsure if not it.labelled).values():
        reasons |= sort_by_file_name(group) or doubt_namesakes(group)
    unsure = [it for it in unsure if it.path not in reasons and not it.labelled]
    reasons |= sort_by_folder([it.path for it in unsure], found.places, found.looks.size)
    folders = grouped((it.place.category, it.path) for it in unsure if it.path not in reasons)
    reasons |= doubt_twin_folders(folders, [it for it in folders if fold(category_name(it)) in products])
    if kind_of(found.root.name) is Kind.LABELS:
        drawn = found.looks.drawn(path for path in found.photos if path not in reasons)
        reasons |= {path: Reason(Cause.MASK) for path, look in drawn.items() if look is Look.MASK}
    return found.others | reasons


def _against(photo: Found, found: Survey) -> Reason | None:
    if photo.held_out:
        return Reason(Cause.HELD_OUT)
    if photo.place.doubt or photo.place.defect:
        return photo.place.doubt or Reason(Cause.NAMED)
    if photo.marks:
        return Reason(Cause.MARKED, photo.marks[0].origin)
    return None if photo.place.good else photo.doubt or found.missing_label(photo)


def _report(found: Survey, reasons: dict[Path, Reason]) -> Source:
    depth = len(found.root.parts)

    def relative(path: Path) -> str:
        inside = path.parts[:depth] == found.root.parts and len(path.parts) > depth
        return printable("/".join(path.parts[depth:]) if inside else str(path))

    taken = grouped((it.place.category, path) for path, it in found.photos.items() if path not in reasons)
    categories, terms = {}, {}
    for name, folder in _name_categories(list(taken)).items():
        paths = taken[folder]
        categories[name] = sorted((PhotoFile(path, relative(path)) for path in paths), key=lambda it: it.file)
        is_visa = paths[0] in found.visa and folder.name in VISA_CATEGORIES
        if known := VISA if is_visa else terms_of(folder, paths):
            terms[name] = known
    everything = {relative(path) for path in (*found.photos, *found.others)}
    tested = any(it.held_out for it in found.photos.values())
    listed: dict[Cause, list[str]] = grouped(
        (reason.cause, relative(path))
        for path, reason in reasons.items()
        if not (tested and _goes_with_a_split(path, found))
    )
    notes = [
        f"Left out {len(files):,} ({cause}): {some(_briefly(files, everything))}."
        for cause in Cause
        if (files := listed.get(cause))
    ]
    if listed.keys() & {Cause.MARKED, Cause.NAMED} or any(
        it.place.defect and not it.held_out for it in found.photos.values()
    ):
        notes.append(
            "Real defects teach the most. Put some in a folder of their own, and pass it as --examples."
        )
    skipped = tuple(map(relative, found.skipped))
    if skipped:
        notes.append(f"Skipped {len(skipped):,}, as only {FORMATS} is read: {some(skipped)}. Convert them.")
    suspects = [
        file for cause, files in listed.items() if cause not in (*NO_PHOTOS, Cause.HELD_OUT) for file in files
    ]
    told = {
        relative(path): f"{it.cause} ({relative(it.witness)})" if it.witness else str(it.cause)
        for path, it in reasons.items()
    }
    return Source(categories, terms, tuple(_briefly(suspects, everything)), skipped, told, tuple(notes))


def _goes_with_a_split(path: Path, found: Survey) -> bool:
    place = found.places.get(path.parent)
    return place is None or bool(place.split or place.labels)


def _briefly(files: Iterable[str], everything: set[str]) -> list[str]:
    """The files, with a folder in place of all the pictures in it."""
    chosen = set(files)
    if not chosen:
        return []
    others = {file.rpartition("/")[0] for file in everything - chosen}
    mixed = {
        str(above) for folder in others for above in (PurePosixPath(folder), *PurePosixPath(folder).parents)
    }

    def top(file: str) -> str:
        ends = (place for place, character in enumerate(file) if character == "/")
        return next((file[:end] for end in ends if file[:end] not in mixed), file)

    return sorted(set(map(top, chosen)))


def category_name(folder: Path) -> str:
    return unicodedata.normalize("NFC", printable(folder.name)).strip() or "photos"


def _refuse_defect_source(source: Path) -> None:
    if is_ours(source):
        raise MirageError(f"{source} is a dataset that mirage-ds made. Name the folder of good photos.")

    def beside(folder: Path, *names: str) -> Path | None:
        return next((folder.parent / it for it in names if os.path.isdir(folder.parent / it)), None)  # noqa: PTH112

    for depth, folder in enumerate((source, *source.parents[:2])):
        held_out = kind_of(folder.name) is Kind.HELD_OUT
        train = ("train/good", "train", "Train")[: 3 if held_out and depth < 2 else 1]
        if (held_out or folder.name == "ground_truth") and beside(folder, *train):
            raise UnclearSource(
                f"{source} holds test data, which must stay out. Name {folder.parent} instead."
            )
    good = beside(source, "good", "Good", "ok", "OK", "normal", "Normal", AITEX_GOOD)
    if kind_of(source.name) is Kind.DEFECT and good:
        raise UnclearSource(f"By its name, {source} holds defects. Name {good} instead.")


def _name_categories(folders: list[Path]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for folder in folders:
        first = named.setdefault(category_name(folder).casefold(), folder)
        if first != folder:
            raise MirageError(
                f"{some([first])} and {some([folder])} would be categories of one name, or of names that "
                "differ only by case, which Windows and macOS cannot keep apart. Rename one."
            )
    return dict(sorted((category_name(folder), folder) for folder in folders))
