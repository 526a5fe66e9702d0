"""`mirage.json`: what a dataset holds and how it was made. It is published, so it holds no local path."""

import re
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, JsonValue, ValidationError

from mirage_ds.dataset.schema import SCORES
from mirage_ds.errors import MirageError
from mirage_ds.types import Defect, Record

FORMAT_VERSION = 2
MANIFEST = "mirage.json"
CARD = "README.md"
EDITOR_LICENCE = "editor licence"
"""The key in `Making.models` that holds no model's id, but the licence of the editor's."""

# A manifest may come from anyone's repository, so the files it names must lie inside the dataset.
_OWN_FILE = r"^((data|normal)/[^/\\.:]+/[0-9a-f]{16}\.parquet|previews/[0-9a-f]{16}\.jpg)$"
OwnFile = Annotated[str, Field(pattern=_OWN_FILE)]


def is_ours(path: str) -> bool:
    """Whether a path in a dataset is named like a shard or a preview. No other file is ever deleted."""
    return re.fullmatch(_OWN_FILE, path) is not None


class Threshold(Record):
    """A calibrated mask threshold."""

    value: float
    masker: str
    rule: str
    references: int
    labelled_by: str
    """`user`, or `model-labelled by <model>`."""


class Making(Record):
    """How one category was made."""

    lineage: str
    """Equal for builds that extend one another: a digest of the editor, the seed and the first photos."""
    settings: dict[str, JsonValue] = Field(default_factory=dict)
    defects: tuple[Defect, ...] = ()
    defects_by: str = ""
    """Who wrote the catalogue, such as `model-written`; empty for a user's own."""
    prompt: str = ""
    """The template of the editor's prompts."""
    models: dict[str, str] = Field(default_factory=dict)
    """Model ids by role: editor, editor licence, masker, clip, vlm."""
    threshold: Threshold | None = None
    bits: int | None = None
    """The depth in use in 16-bit photos: 2**bits - 1 became 255."""
    licence: str | None = None
    """The source photos' licence as a Hub id, such as `cc-by-4.0`."""
    credit: str | None = None
    rejects: dict[str, int] = Field(default_factory=dict)
    """Counts by reason."""


class Shard(Record):
    """A Parquet file, named after the rows it holds."""

    path: OwnFile
    rows: int
    size: int
    """In bytes."""
    defect_types: tuple[str, ...]
    sha256: str | None = None
    """Of the file. Format 1 had none."""


class Summary(Record):
    """The spread of one score."""

    min: float
    median: float
    mean: float
    max: float


class Category(Record):
    making: Making
    config: str
    """What `load_dataset` calls it: the category's own name where that is legal and free."""
    content: str
    """A digest of all its rows."""
    shards: tuple[Shard, ...] = ()
    normal_shards: tuple[Shard, ...] = ()
    preview: OwnFile | None = None
    counts: dict[str, int] = Field(default_factory=dict)
    """Samples by defect type."""
    normals: int = 0
    reviewed: int = 0
    real: int = 0
    """Samples whose defect is real."""
    grafts: int = 0
    """Samples that carry a real or bought sample's defect on another photo."""
    scores: dict[str, Summary] = Field(default_factory=dict)
    """By column. A score that no sample has is absent."""

    @property
    def samples(self) -> int:
        return sum(self.counts.values())

    @property
    def extends(self) -> bool:
        """Whether its rows need the schema's `EXTENSION` columns."""
        return bool(self.real or self.grafts) or "region_score" in self.scores

    @property
    def descriptions(self) -> dict[str, str]:
        """Every defect type, of the catalogue or of the samples, with its sentence if it has one."""
        described = {defect.name: defect.description for defect in self.making.defects}
        return {name: described.get(name, "") for name in sorted({*described, *self.counts})}

    @property
    def files(self) -> list[str]:
        shards = [shard.path for shard in self.shards + self.normal_shards]
        return [*shards, self.preview] if self.preview else shards


class Benchmark(Record):
    """A small table for the card. It is dropped when the rows of a category in it change."""

    title: str
    """Recording another benchmark with this title replaces this one."""
    method: str
    """A sentence on how the figures were measured."""
    figures: dict[str, dict[str, float | None]]
    """By category, then by the figure's name: `{"bottle": {"pixel AP": 0.61}}`."""

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.figures.values() for name in row))


class Manifest(Record):
    format_version: int = FORMAT_VERSION
    categories: dict[str, Category] = Field(default_factory=dict)
    spent_usd: float = 0.0
    benchmarks: tuple[Benchmark, ...] = ()

    @property
    def samples(self) -> int:
        return sum(category.samples for category in self.categories.values())

    @property
    def real(self) -> int:
        return sum(category.real for category in self.categories.values())

    @property
    def grafts(self) -> int:
        return sum(category.grafts for category in self.categories.values())

    @property
    def defect_types(self) -> list[str]:
        """Those that some sample has, sorted."""
        return sorted({name for category in self.categories.values() for name in category.counts})

    @property
    def extended(self) -> bool:
        """Whether the shards have the schema's `EXTENSION` columns: all do, or none."""
        return any(category.extends for category in self.categories.values())

    @property
    def normals(self) -> int:
        return sum(category.normals for category in self.categories.values())

    @property
    def files(self) -> list[str]:
        """The shards and previews, relative to the dataset's folder."""
        return [file for category in self.categories.values() for file in category.files]

    @property
    def scores(self) -> list[str]:
        """The score columns that some category has."""
        return [name for name in SCORES if any(name in each.scores for each in self.categories.values())]

    def to_json(self) -> str:
        return self.model_dump_json(indent=2) + "\n"


class _Versioned(BaseModel):
    format_version: int


def read_manifest(folder: Path | str) -> Manifest:
    file = Path(folder) / MANIFEST
    if not file.is_file():
        cause = f"it has no {MANIFEST}" if file.parent.is_dir() else "there is no such folder"
        raise MirageError(f"{folder} is not a dataset: {cause}. Give the --out folder of a finished build.")
    return parse_manifest(file.read_bytes(), str(file))


def manifest_or_empty(folder: Path) -> Manifest:
    return read_manifest(folder) if (folder / MANIFEST).exists() else Manifest()


def parse_manifest(text: bytes, origin: str) -> Manifest:
    try:
        version = _Versioned.model_validate_json(text).format_version
        if version > FORMAT_VERSION:
            raise MirageError(
                f"{origin} is in format version {version}, and this mirage-ds reads version "
                f"{FORMAT_VERSION}. Upgrade mirage-ds."
            )
        return Manifest.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise MirageError(
            f"{origin} is damaged ({cause}). Restore it, or delete it and build every category again."
        ) from error
