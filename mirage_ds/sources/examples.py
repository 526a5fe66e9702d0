"""Real defect photos, and good ones that were wrongly flagged, for `build --examples`."""

import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from mirage_ds.errors import MirageError, unknown
from mirage_ds.iterating import grouped
from mirage_ds.sources.findings import Found
from mirage_ds.sources.folders import FORMATS
from mirage_ds.sources.images import read_image
from mirage_ds.sources.labels.marks import Mark, draw_all
from mirage_ds.sources.matching import fold
from mirage_ds.sources.names import VOUCHING, Kind, is_generic, is_serial, kind_of
from mirage_ds.sources.real_defects import regions_of
from mirage_ds.sources.reasons import Cause
from mirage_ds.sources.survey import survey
from mirage_ds.text import printable, some
from mirage_ds.types import GOOD, Mask

UNTYPED = "defect"


@dataclass(frozen=True)
class Example:
    """One type of defect on one photo. A photo with several types gives an example for each."""

    path: Path
    file: str
    """The POSIX path relative to the folder of examples."""
    defect: str
    """Or `good`."""
    marks: tuple[Mark, ...] = ()
    """None where nobody has outlined it."""
    others: tuple[Mark, ...] = ()
    """The photo's defects of other types."""

    def read_mask(self, shape: Sequence[int]) -> Mask:
        """The defects of this type, given the shape of the upright photo."""
        return draw_all(self.marks, shape)

    def read_whole_mask(self, shape: Sequence[int]) -> Mask:
        """The defects of every type: outside it, the photo is good."""
        return draw_all((*self.marks, *self.others), shape)


def find_examples(folder: Path, categories: Collection[str]) -> dict[str, list[Example]]:
    """For the categories that have any, sorted by file and type. Every photo and mask is checked."""
    found = survey(folder, products=categories)
    if found.skipped:
        raise MirageError(f"Only {FORMATS} is read. Convert or remove {some(found.skipped)}.")
    if not found.photos:
        raise MirageError(
            f"{folder} has no photos. Expected <defect type>/<name>.png, and perhaps <name>_mask.png."
        )
    if tested := [path for path, photo in found.photos.items() if photo.held_out]:
        raise MirageError(f"Test photos must stay out of --examples: {some(tested)}. Move them away.")
    if odd := [path for path, it in found.others.items() if it.cause is not Cause.MASK and not it.witness]:
        raise MirageError(f"These are blank or drawn on, and have no label: {some(odd)}. Move them away.")
    examples: dict[str, list[Example]] = {}
    for path, photo in found.photos.items():
        relative = path.relative_to(found.root)
        category, sorted_as = _place(relative.parts[:-1], categories, folder)
        examples.setdefault(category, []).extend(_examples(photo, printable(relative.as_posix()), sorted_as))
    return {name: sorted(examples[name], key=lambda it: (it.file, it.defect)) for name in sorted(examples)}


def _place(way: Sequence[str], categories: Collection[str], folder: Path) -> tuple[str, str]:
    """The category and the defect type that a photo's folders name."""
    by_name = {fold(category): category for category in categories}
    names = [
        name for name in way if fold(name) in by_name or not (is_generic(name) or kind_of(name) is Kind.TRAIN)
    ]
    if names and fold(names[0]) in by_name:
        category, names = by_name[fold(names[0])], names[1:]
    elif len(categories) == 1 and sum(not is_serial(name) for name in names) < 2:
        category = next(iter(categories))
    elif names:
        raise MirageError(f"In {folder}: {unknown('category', printable(names[0]), categories)}")
    else:
        raise MirageError(
            f"Put the examples in {folder} into a folder for each of {some(sorted(categories))}."
        )
    return category, next((name for name in names if not is_serial(name)), names[0] if names else "")


def _examples(photo: Found, file: str, sorted_as: str) -> list[Example]:
    """The folder names the type, unless the label tells several apart or the folder's name is a number."""
    marks = regions_of(photo)
    if not marks:
        return [_without_outline(photo, file, sorted_as)]
    classes = {mark.defect for mark in marks} - {""}
    by_label = len(classes) > 1 or is_serial(sorted_as) or not sorted_as
    usual = min(classes) if by_label and len(classes) == 1 else sorted_as
    if len(classes) > 1:  # A mask beside such a label is its export, and has no types.
        marks = tuple(mark for mark in marks if mark.defect)
    shape, examples = read_image(photo.path).shape, []
    for name, own in grouped((mark.defect if len(classes) > 1 else usual, mark) for mark in marks).items():
        defect = _named(name)
        if kind_of(defect) is Kind.GOOD and not photo.marks:
            return [Example(photo.path, file, GOOD)]
        if kind_of(defect) is Kind.GOOD:
            raise MirageError(f"{some([photo.path])} lies among good photos, but has a label. Move it.")
        example = Example(photo.path, file, defect, tuple(own), tuple(it for it in marks if it not in own))
        if not example.read_mask(shape).any():
            raise MirageError(
                f"{some([own[0].origin])} marks nothing on {file}. Mark the defect, or remove both."
            )
        examples.append(example)
    return examples


def _without_outline(photo: Found, file: str, sorted_as: str) -> Example:
    if kind_of(sorted_as) in VOUCHING and not photo.marks:
        return Example(photo.path, file, GOOD)
    if photo.labelled and not photo.labels:
        raise MirageError(f"Its label shows no defect on {some([photo.path])}. Move it to good/, or away.")
    name = next((mark.defect for mark in photo.labels if mark.defect), "")
    return Example(photo.path, file, _named(name if is_serial(sorted_as) else sorted_as or name))


def _named(name: str) -> str:
    return unicodedata.normalize("NFC", printable(name)).strip() or UNTYPED
