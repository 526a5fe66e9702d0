"""Real photos to test on or to compare with, each with its label."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from mirage_ds.errors import MirageError
from mirage_ds.iterating import grouped
from mirage_ds.sources.discover import category_name
from mirage_ds.sources.findings import Found, Survey
from mirage_ds.sources.labels.marks import Mark, draw_all
from mirage_ds.sources.matching import fold
from mirage_ds.sources.names import VOUCHING, Kind, is_generic, is_serial, kind_of
from mirage_ds.sources.public_sets import AITEX_GOOD
from mirage_ds.sources.survey import survey
from mirage_ds.text import printable, some
from mirage_ds.types import GOOD, Mask

UNNAMED = "bad"
"""The type of a defect that neither a folder nor a label names."""


@dataclass(frozen=True)
class RealPhoto:
    path: Path
    defect: str
    mask: Path | None = None
    """Its mask file, where one file is the whole label. `read_mask` serves every kind of label."""
    marks: tuple[Mark, ...] = ()
    held_out: bool = True
    """False in a set without a test split, whose good photos a build takes as well."""

    def read_mask(self, shape: Sequence[int]) -> Mask:
        """All its defects, given the shape of the upright photo. Empty for a good photo."""
        return draw_all([Mark.of_mask(self.mask)] if self.mask else self.marks, shape)


def find_test_photos(root: Path, *, masks: bool = True) -> dict[str, list[RealPhoto]]:
    """By category, named as `find_photos` names it, and sorted by defect and path.

    They are those of the test splits or, in a set without any, all the photos. Unless `masks` are needed, a
    folder's name is label enough.
    """
    found = survey(root)
    tested: dict[str, list[RealPhoto]] = {}
    for folder, photos in _to_test(found).items():
        if masks and not any(it.held_out or (it.labels and not found.is_clean(it)) for it in photos):
            continue
        if (name := category_name(folder)) in tested:
            raise MirageError(f"{folder} is a second category {name!r}. Name a folder with only one.")
        # AITEX publishes a few defect photos without a mask.
        if (folder / AITEX_GOOD).is_dir():
            photos = [it for it in photos if it.labels or it.place.good]
        tested[name] = sorted(_labelled(photos, found, masks), key=lambda it: (it.defect, it.path.parts))
    if not tested:
        raise MirageError(
            f"No test photos in {root}. Expected test/<defect>/ with ground_truth/<defect>/ in it or in its "
            "category folders, VisA's split_csv/1cls.csv, or photos with masks or label files."
        )
    return dict(sorted(tested.items()))


def _to_test(found: Survey) -> dict[Path, list[Found]]:
    """By the folder that names their category."""
    photos = [it for it in found.photos.values() if it.held_out]
    photos = photos or [it for it in found.photos.values() if not it.place.train]
    chosen = {}
    for folder, group in grouped((it.place.product or it.place.category, it) for it in photos).items():
        # Beside the split with the labels, there may be one for validation and one whose labels are secret.
        splits = grouped((it.place.split, it) for it in group)
        ranks = {
            split: (
                any(it.labels or it.place.defect for it in inside),
                "val" not in fold(split.name if split else ""),
            )
            for split, inside in splits.items()
        }
        best = max(ranks.values())
        chosen[folder] = [
            it
            for it in group
            if ranks[it.place.split] == best or (ranks[it.place.split][1] == best[1] and it.place.good)
        ]
    return chosen


def _labelled(photos: Sequence[Found], found: Survey, masks: bool) -> list[RealPhoto]:
    real, unsorted, missing = [], [], []
    for photo in photos:
        if found.is_clean(photo):
            real.append(RealPhoto(photo.path, GOOD, held_out=photo.held_out))
        elif (marks := regions_of(photo)) or (not masks and (photo.place.defect or photo.labels)):
            defect = photo.place.defect or min((it.defect for it in marks if it.defect), default=UNNAMED)
            file = marks[0].origin if len(marks) == 1 and marks[0].is_mask else None
            real.append(
                RealPhoto(
                    photo.path, category_name(Path(defect.replace("/", "_"))), file, marks, photo.held_out
                )
            )
        elif photo.place.defect or photo.labels:
            missing.append(photo.path)
        elif photo.held_out or not masks:
            unsorted.append(photo.path)
    if missing:
        raise MirageError(
            f"No mask for {some(missing)}. A mask has its photo's name, with any extension and perhaps "
            "_mask, and lies beside it or in ground_truth/<defect>/."
        )
    if unsorted:
        raise MirageError(f"Move {some(unsorted)} into test/good/ or test/<defect>/, or label them.")
    return real


def regions_of(photo: Found) -> tuple[Mark, ...]:
    """Its marks that can be drawn. A label that cannot be understood, or may be another's, is an error."""
    marks = tuple(mark for mark in photo.labels if mark.draw)
    if photo.doubt and not marks:
        raise MirageError(photo.doubt.question)
    if photo.rivals:
        raise MirageError(f"{photo.labels[0].origin} fits several photos: {some(photo.rivals)}. Rename them.")
    return marks


def find_defect_photos(root: Path, categories: Collection[str]) -> tuple[dict[str, list[Path]], list[str]]:
    """The defect photos of each category, which need no masks, and the folders that match no category."""
    found = survey(root, products=categories)
    by_name = {fold(category): category for category in categories}

    def named(names: Sequence[str]) -> str | None:
        return next((by_name[name] for name in map(fold, reversed(names)) if name in by_name), None)

    def is_good(photo: Found) -> bool:
        if photo.place.doubt and not photo.place.good:
            return False
        by_file = not photo.labels and not photo.place.defect and kind_of(photo.path.stem) in VOUCHING
        return by_file or (found.is_clean(photo))

    photos = [it for group in _to_test(found).values() for it in group if not is_good(it)]
    if any(it.place.defect for it in photos):  # What lies loose beside the sorted folders is unsorted.
        photos = [it for it in photos if it.place.defect or it.labels or not it.place.doubt]
    ways = {it.path: it.path.relative_to(found.root).parts[:-1] for it in photos}
    # bottle/crack/ is about bottles, but bottle/real/cable/ beside bottle/real/bottle/ is not.
    above = None if any(map(named, ways.values())) else named(found.root.parts[-2:])
    only = next(iter(categories)) if len(categories) == 1 else None
    pools: dict[str, list[Path]] = {}
    strangers = set()
    for photo in sorted(photos, key=lambda it: (it.place.defect * it.held_out, it.path.parts)):
        way, product = ways[photo.path], photo.place.product or photo.place.category
        telling = [
            name for name in way if kind_of(name) is Kind.OTHER and not (is_generic(name) or is_serial(name))
        ]
        own = named([category_name(product)]) if photo.held_out or photo.place.product else None
        if category := own or named(way) or above or (None if telling or photo.held_out else only):
            pools.setdefault(category, []).append(photo.path)
        else:
            strangers.add(printable(product.name if photo.held_out else (telling or [found.root.name])[0]))
    return pools, sorted(strangers)
