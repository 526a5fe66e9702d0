"""What a dataset folder remembers between builds, and who may write to it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, get_args

from mirage_ds.console import console
from mirage_ds.dataset.manifest import Threshold, read_manifest
from mirage_ds.errors import MirageError
from mirage_ds.files import safe_name, write_atomic, write_if_changed
from mirage_ds.legacy.states import upgrade_state
from mirage_ds.settings import Design
from mirage_ds.store.lock import locked
from mirage_ds.store.paths import own_files, replies_folder, work_of
from mirage_ds.store.workspace import Region
from mirage_ds.types import Box, Defect, Record

WORK_FORMAT = 3
_MALFORMED = (ValueError, TypeError, AttributeError)
Stage = Literal["started", "written"]
"""A category's state is kept twice: as the last build began it, and as the shards now hold it."""


class Photo(Record):
    """A good photo. `picture` names its copy in the workspace."""

    id: str
    file: str
    picture: str
    shape: tuple[int, int]

    @property
    def whole(self) -> Box:
        return 0, 0, self.shape[1], self.shape[0]


class Attempt(Record):
    """One try at one defect on one photo."""

    id: str
    defect: Defect
    photo: Photo
    prompt: str
    repeat: int = 0
    """How many earlier attempts have the same photo and prompt."""
    donor: str = ""
    """For a graft: the id of the example or the bought sample that it is made from."""
    real: bool = False
    """Whether it is no try at all, but a photo of a real defect."""

    @property
    def from_example(self) -> bool:
        return self.real or bool(self.donor)


class Example(Record):
    """A real defect photo. `image`, `mask` and the values of `marks` are pictures."""

    defect: str
    """Its largest defect's type."""
    photo: Photo
    """With the defects painted out, which stands for the part before them."""
    image: str
    mask: str
    area: float
    marks: dict[str, str]
    """A mask for each type of defect on it."""
    drafted: bool = False
    """Whether a model drew the mask."""

    @property
    def id(self) -> str:
        return self.photo.id

    @property
    def attempt(self) -> Attempt:
        defect = Defect(name=self.defect, description="")
        return Attempt(id=self.id, defect=defect, photo=self.photo, prompt="", real=True)


class Setup(Record):
    """What a category has with one editor."""

    design: Design = Design()
    editor: str = ""
    """The editor's own name, which unlike `design.editor` includes a default model."""
    paints: bool = False
    """Whether the editor knows its masks."""
    defects: tuple[Defect, ...] = ()
    defects_by: str = ""
    proposer: str = ""
    """The VLM that the defects came from, if one."""

    def is_of(self, other: "Setup") -> bool:
        """Whether both have the same editor."""
        return self.design.editor == other.design.editor or self.editor == other.editor != ""


class SetAside(Setup):
    members: tuple[str, ...] = ()
    """The samples that left the dataset with its editor."""


class CategoryState(Setup):
    """All that a category is derived from, besides the decisions. A run never changes it."""

    name: str
    editor_licence: str | None = None
    """That of an editor on a device, once its model has been looked up."""
    earlier: list[SetAside] = []
    """What it had with other editors, the latest first."""
    by_flag: list[str] = []
    """The options that were last set by a flag and not by a recipe."""

    photos: list[Photo] = []
    stamps: dict[str, tuple[int, int, str]] = {}
    """By file: size, time of change and photo id, so that a rerun decodes only what is new."""
    folder: str = ""
    """Where the photos were last seen."""
    studied: list[str] = []
    """The ids of the photos that painters learn the product from."""
    origin: str = ""
    """The picture of the first photo ever, which tells this build from another."""
    bits: int | None = None
    licence: str | None = None
    credit: str | None = None

    examples: list[Example] = []
    unclear: dict[str, str] = {}
    """By id, the examples for which no mask could be drafted: a digest of the good photos of that try."""
    picked: list[Photo] = []
    """Good photos that were wrongly flagged. No sample is made on them."""
    donors: dict[str, str] = {}
    """By good photo: the example whose defects may be grafted onto it."""
    imported: list[Attempt] | None = None
    imported_real: bool = False

    roi: str | None = None
    regions: dict[str, Region] = {}
    """By defect: where it may lie."""
    calibration: Threshold | None = None
    removed: bool = False
    removed_defects: list[str] = []

    plan: dict[str, list[str]] = {}
    """By seed and defect: the photo id of each attempt. It only ever grows."""
    windows: dict[str, Box] = {}
    """By attempt: the part of a large photo that an image model is sent."""

    @property
    def studied_pictures(self) -> tuple[str, ...]:
        pictures = {photo.id: photo.picture for photo in self.photos}
        return tuple(pictures[name] for name in self.studied)

    @property
    def pictures(self) -> set[str]:
        given = [each.photo for each in (*self.examples, *(self.imported or ()))]
        names = [self.roi, *(photo.picture for photo in (*self.photos, *self.picked, *given))]
        names += [name for region in self.regions.values() for name in (region.photo, region.mask)]
        names += [name for each in self.examples for name in (each.image, each.mask, *each.marks.values())]
        return set(filter(None, names))


class Memory(Setup):
    """From the last build: the options that a new category starts with, and where things go."""

    work: Path | None = None
    repo: str | None = None


def check_folder(out: Path) -> None:
    """Refuse a folder that holds someone else's files, or ours in a newer format."""
    if out.exists() and not out.is_dir():
        raise MirageError(f"--out {out} is a file. Name a new or empty folder.")
    if _format(out) > WORK_FORMAT:
        raise MirageError(f"{out} was built by a newer mirage-ds. Upgrade to go on with it.")
    if (out / "mirage.json").exists():
        read_manifest(out)
    elif not _marker(out).exists() and any(_is_foreign(out, path) for path in out.rglob("*")):
        raise MirageError(
            f"--out {out} is not empty and not a mirage-ds dataset. Name a new or empty folder."
        )


def _is_foreign(out: Path, path: Path) -> bool:
    """Replies that were restored from a backup are ours."""
    litter = path.name == ".DS_Store" or path.name.startswith("._")
    return not (path.is_dir() or litter or path.is_relative_to(replies_folder(work_of(out))))


def _marker(out: Path) -> Path:
    return work_of(out) / ".mirage"


def _format(out: Path) -> int:
    with suppress(FileNotFoundError, NotADirectoryError, ValueError):
        return int(_marker(out).read_bytes())
    return 0


@contextmanager
def claimed(out: Path) -> Iterator[None]:
    """Mark the folder as ours and be its only writer. Formats have only grown, so the mark is the upgrade."""
    check_folder(out)
    if _format(out) != WORK_FORMAT:
        work_of(out).mkdir(parents=True, exist_ok=True)
        _marker(out).write_bytes(b"%d\n" % WORK_FORMAT)
        # Replies and settings stay out of a repository that the dataset is committed to.
        _marker(out).with_name(".gitignore").write_bytes(b"*\n")
    with locked(out):
        yield


def load_states(out: Path) -> dict[str, CategoryState]:
    """Every category as its last build began it."""
    stems = {file.stem for stage in get_args(Stage) for file in own_files(work_of(out) / stage, ".json")}
    states = {stem: _load(out, "started", stem) for stem in sorted(stems)}
    return {state.name: state for stem, state in states.items() if state and safe_name(state.name) == stem}


def removed_categories(out: Path) -> list[str]:
    return [name for name, state in load_states(out).items() if state.removed]


def load_state(out: Path, stage: Stage, category: str) -> CategoryState | None:
    return _load(out, stage, safe_name(category))


def _load(out: Path, stage: Stage, stem: str) -> CategoryState | None:
    """Where the copy of one stage is damaged or gone, that of the other stands in."""
    damaged: list[Path] = []
    for each in dict.fromkeys([stage, *get_args(Stage)]):
        file = work_of(out) / each / f"{stem}.json"
        try:
            state = CategoryState.model_validate(upgrade_state(json.loads(file.read_bytes())))
        except FileNotFoundError:
            continue
        except _MALFORMED:
            damaged.append(file)
            continue
        if damaged:
            console.print(f"{damaged[0]} is damaged. Going on with its copy, {file}.")
        return state
    if damaged:
        raise MirageError(
            f"{damaged[0]} is damaged, and there is no other copy. Restore it, or delete it and build again "
            "with SOURCE and the same options."
        )
    return None


def save_state(out: Path, stage: Stage, state: CategoryState) -> None:
    _save(work_of(out) / stage / f"{safe_name(state.name)}.json", state)


def load_seal(out: Path, category: str) -> str:
    """A digest of all that the category was finished from; empty if it is not finished."""
    file = _seal_file(out, category)
    return file.read_text(encoding="latin-1") if file.exists() else ""


def save_seal(out: Path, category: str, seal: str) -> None:
    write_atomic(_seal_file(out, category), seal)


def sealed_at(out: Path, category: str) -> float:
    """When the category was last written; 0 if it never was."""
    file = _seal_file(out, category)
    return file.stat().st_mtime if file.exists() else 0


def _seal_file(out: Path, category: str) -> Path:
    return work_of(out) / "written" / f"{safe_name(category)}.seal"


def load_memory(out: Path) -> Memory:
    file = work_of(out) / "memory.json"
    try:
        return Memory.model_validate(upgrade_state(json.loads(file.read_bytes())) if file.exists() else {})
    except _MALFORMED:
        raise MirageError(
            f"{file} is damaged. Delete it, and name --work and --repo again if this dataset had them."
        ) from None


def save_memory(out: Path, memory: Memory) -> None:
    _save(work_of(out) / "memory.json", memory)


def _save(file: Path, model: Record) -> None:
    write_if_changed(file, model.model_dump_json())
