"""Finding the defect-free training photos below SOURCE, by category. Nothing is decoded."""

import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mirage_ds.errors import MirageError
from mirage_ds.sources.folders import FORMATS, MASK_SUFFIX, Folder, is_ours, printable, some
from mirage_ds.sources.names import Kind, kind_of
from mirage_ds.sources.public import MVTEC, VISA, VISA_CATEGORIES, VISA_NORMAL, Terms, terms_of, visa_split

__all__ = ["MVTEC", "VISA", "Photo", "Source", "Terms", "absolute", "category_name", "find_photos"]


@dataclass(frozen=True)
class Photo:
    path: Path
    file: str
    """The POSIX path relative to SOURCE. It names a link, never the link's target."""


@dataclass(frozen=True)
class Source:
    categories: dict[str, list[Photo]]
    terms: dict[str, Terms] = field(default_factory=dict)
    """Only of the categories that are recognisably from a public dataset."""
    left_out: tuple[str, ...] = ()
    """Folders and files that might hold defects, relative to SOURCE. Test and mask folders are not listed."""


def find_photos(source: Path, *, skip: Sequence[Path] = ()) -> Source:
    """`skip` holds the output and work folders, which may lie inside `source`."""
    root = Folder.open(absolute(source), skip)
    _refuse_defect_source(root.path)
    search = _Search(root.path)
    search.visit(root, _owner(root.path), good=_is_good(root.path), doubtful=False)

    def relative(path: Path) -> str:
        return printable(path.relative_to(root.path).as_posix())

    left_out = tuple(sorted(map(relative, search.left_out)))
    if not search.photos:
        note = f" Left out as possible defects: {some(left_out)}." if left_out else ""
        raise MirageError(
            f"No defect-free training photos in {source} ({FORMATS}).{note} "
            "Put good photos in a folder named good, or name their own folder as SOURCE."
        )
    categories, terms = {}, {}
    for name, folder in _name_categories(list(search.photos)).items():
        paths = search.photos[folder]
        categories[name] = sorted((Photo(path, relative(path)) for path in paths), key=lambda it: it.file)
        if found := search.terms.get(folder) or terms_of(folder, paths):
            terms[name] = found
    return Source(categories, terms, left_out)


def absolute(path: Path) -> Path:
    """Without `.` and `..`, so that it has a name, but with its links, so that it has the one typed."""
    return path.resolve() if ".." in path.parts else path.absolute()


def category_name(folder: Path) -> str:
    return unicodedata.normalize("NFC", printable(folder.name)).strip() or "photos"


@dataclass
class _Search:
    """Photos by the folder that their category is named after."""

    root: Path
    photos: dict[Path, list[Path]] = field(default_factory=dict)
    terms: dict[Path, Terms] = field(default_factory=dict)
    left_out: list[Path] = field(default_factory=list)

    def visit(self, folder: Folder, category: Path, *, good: bool, doubtful: bool) -> None:
        """`good`: a name above vouches for the photos. `doubtful`: only such a name below can."""
        if self._took_visa(folder):
            return
        children = [(child, kind_of(child.path.name)) for child in folder.folders]
        children = [(child, kind) for child, kind in children if not child.alias or kind is Kind.GOOD]
        kinds = {kind for _, kind in children}
        if Kind.TRAIN in kinds and not good and not doubtful and folder.path != self.root:
            category = folder.path
        # Where good photos have a folder of their own, whatever lies beside it may be defects.
        sorted_out = bool(kinds & {Kind.GOOD, Kind.GOOD_PRODUCT, Kind.TRAIN})
        labelled = not good and Kind.LABELS in kinds and Kind.TRAIN not in kinds
        suspect = doubtful or labelled or (sorted_out and not good)
        for child, kind in children:
            if kind in (Kind.HELD_OUT, Kind.LABELS):
                continue
            if kind is Kind.GOOD or kind is Kind.TRAIN:
                vouched = kind is Kind.GOOD
                self.visit(child, category, good=good or vouched, doubtful=doubtful and not vouched)
                continue
            # Inside `good` too, a folder beside another `good` is not vouched for.
            doubt = kind is Kind.DEFECT or (kind is Kind.OTHER and (suspect or Kind.GOOD in kinds))
            vouched = kind is Kind.GOOD_PRODUCT or (good and not doubt)
            self._visit_named(child, category, good=vouched, doubtful=doubt)
        self._take_loose(folder, category, good=good, suspect=suspect)

    def _visit_named(self, child: Folder, category: Path, *, good: bool, doubtful: bool) -> None:
        """The first folder below SOURCE with a name of its own is a category; deeper ones belong to it."""
        own = child.path if category == self.root or (doubtful and _has_train(child)) else category
        self.visit(child, own, good=good, doubtful=doubtful)

    def _take_loose(self, folder: Folder, category: Path, *, good: bool, suspect: bool) -> None:
        if not folder.images:
            return
        # A picture at the top of a benchmark's root is an overview, not one more product.
        if suspect or (not good and any(map(_has_train, folder.folders))):
            self.left_out += folder.images if folder.path == self.root else [folder.path]
            return
        stems = {path.stem for path in folder.images}
        masks = {stem for stem in stems if (base := MASK_SUFFIX.sub("", stem)) != stem and base in stems}
        masked = {MASK_SUFFIX.sub("", stem) for stem in masks}
        for path in folder.images:
            if path.stem in masks:
                continue
            if not good and (path.stem in masked or kind_of(path.stem) is Kind.DEFECT):
                self.left_out.append(path)
            else:
                self.photos.setdefault(category, []).append(path)

    def _took_visa(self, folder: Folder) -> bool:
        listed = visa_split(folder.path)
        if listed is None:
            if folder.path.joinpath(*VISA_NORMAL).is_dir():
                raise MirageError(
                    f"{folder.path} is laid out as VisA, but split_csv/1cls.csv, which tells training photos "
                    "from test photos, is not beside it or lists none of them. Put it back, or name "
                    f"{'/'.join(VISA_NORMAL)} as SOURCE to use them all."
                )
            return False
        for row in listed:
            if row.train and row.normal:
                category = folder.path / row.category.replace("/", "_")
                self.photos.setdefault(category, []).append(row.image)
                if row.category in VISA_CATEGORIES:
                    self.terms[category] = VISA
        return True


def _is_good(path: Path) -> bool:
    return kind_of(path.name) in (Kind.GOOD, Kind.GOOD_PRODUCT)


def _has_train(folder: Folder) -> bool:
    return any(kind_of(child.path.name) is Kind.TRAIN for child in folder.folders)


def _owner(source: Path) -> Path:
    """The folder that names SOURCE's own category: `bottle` for `bottle/train/good`, else itself."""
    if kind_of(source.name) is Kind.GOOD and kind_of(source.parent.name) is Kind.TRAIN:
        return source.parent.parent
    return source.parent if kind_of(source.name) is Kind.TRAIN and (source / "good").is_dir() else source


def _refuse_defect_source(source: Path) -> None:
    if is_ours(source):
        raise MirageError(f"{source} is a dataset that mirage-ds made. Name the folder of good photos.")
    for folder in (source, source.parent):
        if folder.name == "test" and os.path.isdir(folder.parent / "train" / "good"):  # noqa: PTH112
            raise MirageError(
                f"{source} holds test photos, which must stay out. Name {folder.parent} instead."
            )
    if kind_of(source.name) is Kind.DEFECT:
        for name in ("good", "Good", "ok", "OK", "normal", "Normal"):
            if os.path.isdir(source.parent / name):  # noqa: PTH112
                raise MirageError(
                    f"By its name, {source} holds defects. Name {source.parent / name} instead."
                )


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
