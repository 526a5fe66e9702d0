"""A model folder: each category's files, `detector.json` with their reports, a card, and `previous/`."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from mirage_ds.dataset.manifest import CARD, MANIFEST
from mirage_ds.dataset.stored import REPO_ID
from mirage_ds.detector.card import render_card
from mirage_ds.detector.model import Files, read_files
from mirage_ds.detector.product import marks
from mirage_ds.detector.report import Index, Report, parse
from mirage_ds.errors import MirageError, unknown
from mirage_ds.files import flush, remove, replacing, write_atomic

INDEX = "detector.json"
PREVIOUS = "previous"
"""A model folder of its own, with the model that each category had before."""


@dataclass(frozen=True)
class Listing:
    """A model folder, here or on the Hub."""

    place: str | Path
    index: Index
    locate: Callable[[str], Path]

    def choose(self, category: str | None) -> str:
        names = list(self.index.categories)
        if not names:
            raise MirageError(f"{self.place} has no finished category. Run `mirage-ds train` again.")
        if category is None and len(names) > 1:
            raise MirageError(
                f"{self.place} has several categories: {', '.join(names)}. Choose one with --category."
            )
        if category is not None and category not in names:
            raise unknown("category", category, names)
        return category or names[0]

    def files(self, category: str) -> Files:
        return read_files(self.locate, category, self.index.categories[category])

    def intact(self, category: str) -> Files | None:
        with suppress(MirageError):
            return self.files(category) if category in self.index.categories else None
        return None


def open_listing(path: str | Path) -> Listing:
    """A folder wins over a repository of the same name, and a `Path` is never a repository."""
    local = Path(path).expanduser()
    if not isinstance(path, str) or local.exists() or not REPO_ID.fullmatch(path):
        return Listing(local, read_index(local), local.joinpath)
    from mirage_ds.detector.hub import fetch

    file = fetch(path, INDEX)
    return Listing(path, parse(Index, file.read_bytes(), path), lambda it: fetch(path, it, file.parent.name))


def is_model(folder: Path) -> bool:
    return (folder / INDEX).is_file()


def read_index(folder: Path) -> Index:
    if not is_model(folder):
        cause = f"it has no {INDEX}" if folder.exists() else "there is no such folder"
        cause = "it is a dataset" if (folder / MANIFEST).exists() else cause
        cause = "it is one file" if folder.is_file() else cause
        raise MirageError(f"{folder} is not a model: {cause}. Give the --out folder of `mirage-ds train`.")
    return parse(Index, (folder / INDEX).read_bytes(), folder / INDEX)


def check_out(folder: Path) -> None:
    """Training replaces the card and the ONNX files, so it must not meet anybody else's."""
    if folder.exists() and not folder.is_dir():
        raise MirageError(f"--out {folder} is a file. Name a new or empty folder.")
    others = [path.name for pattern in (MANIFEST, CARD, "*.onnx") for path in folder.glob(pattern)]
    if others and not is_model(folder):
        raise MirageError(f"--out {folder} holds {others[0]} and is not a model. Name a new or empty folder.")


def sheet_of(folder: Path, report: Report) -> Path:
    """The picture of a category's suspect photos. It is never published."""
    return folder / f"{Path(report.file).stem}-suspects.jpg"


def listing_of(folder: Path) -> Listing:
    """Empty for a folder that is no model yet."""
    return Listing(folder, read_index(folder) if is_model(folder) else Index(), folder.joinpath)


@contextmanager
def updating(folder: Path) -> Iterator[Listing]:
    """While no other process may change the folder. The functions below need it."""
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        yield listing_of(folder)


def store(folder: Path, category: str, files: Files) -> None:
    """One rename puts the whole new model in the old one's place. Another training's is kept first."""
    listing, report = listing_of(folder), files.report
    if not is_model(folder):
        _write_index(folder, listing.index)
    last = listing.intact(category)
    if report.fitted and not (last and last.report.fitted == report.fitted):
        write_atomic(folder / report.fitted, files.contents[report.fitted], durable=True)
    if not (last and last.contents == files.contents):
        with replacing(folder / report.file) as partial:
            partial.write_bytes(files.contents[report.file])
            flush(partial)
            if last and last.report.key != report.key:
                _keep(folder, category, last)
    index = listing.index
    removed = {name: each for name, each in index.removed.items() if name != category}
    _write_index(folder, Index(categories=index.categories | {category: report}, removed=removed))
    _sweep(folder, report, report.files)


def retire(folder: Path, category: str) -> None:
    """Take a category out, so that it is neither used nor published. `previous/` keeps it."""
    listing = listing_of(folder)
    if last := listing.intact(category):
        _keep(folder, category, last)
    categories = dict(listing.index.categories)
    report = categories.pop(category)
    _write_index(
        folder, Index(categories=categories, removed=listing.index.removed | {category: marks(report)})
    )
    _sweep(folder, report, [])
    remove(sheet_of(folder, report))


def restore(folder: Path, category: str | None) -> tuple[str, Report]:
    """Exchange a category's model and its previous one."""
    read_index(folder)
    with updating(folder):
        if not is_model(folder / PREVIOUS):
            raise MirageError(f"{folder} has no previous model. Run `mirage-ds train` to make a new one.")
        previous = listing_of(folder / PREVIOUS)
        files = previous.files(name := previous.choose(category))
        store(folder, name, files)
    return name, files.report


def _keep(folder: Path, category: str, files: Files) -> None:
    previous = folder / PREVIOUS
    check_out(previous)
    index = listing_of(previous).index
    _write_index(previous, index)
    for name in reversed(files.report.files):
        with replacing(previous / name) as partial:
            shutil.copyfile(folder / name, partial)
    _write_index(previous, Index(categories=index.categories | {category: files.report}))
    _sweep(previous, files.report, files.report.files)


def _sweep(folder: Path, report: Report, kept: list[str]) -> None:
    """Delete the category's other files, and what a killed run left."""
    fitted = f"{Path(report.file).stem}.{'[0-9a-f]' * 16}.safetensors"
    for file in (folder / report.file, *folder.glob(fitted), *folder.glob(".*.partial")):
        if file.name not in kept:
            remove(file)


def _write_index(folder: Path, index: Index) -> None:
    index = index.but(categories=dict(sorted(index.categories.items())))
    write_atomic(folder / INDEX, index.model_dump_json(indent=2) + "\n", durable=True)
    write_atomic(folder / CARD, render_card(index))
