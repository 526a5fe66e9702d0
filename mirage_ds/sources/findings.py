"""What the reader found out about each photo, and what follows from it."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from mirage_ds.errors import MirageError
from mirage_ds.iterating import grouped
from mirage_ds.sources.images import read_mask
from mirage_ds.sources.labels.marks import Mark
from mirage_ds.sources.layouts import Place
from mirage_ds.sources.looks import Looks
from mirage_ds.sources.names import is_serial
from mirage_ds.sources.reasons import Cause, Reason


@dataclass
class Found:
    """A photo."""

    path: Path
    place: Place
    held_out: bool = False
    labels: list[Mark] = field(default_factory=list)
    """Its masks, empty ones too, and the defects in its label files."""
    labelled: bool = False
    """A mask or a label file judges it, be it as clean."""
    lists_all: bool = False
    doubt: Reason | None = None
    """A file near it may hold its label, and cannot be understood."""
    rivals: list[Path] = field(default_factory=list)
    """The photos that one of its labels fits equally well, this one among them."""

    @cached_property
    def marks(self) -> list[Mark]:
        """Its defects. This reads its masks."""
        return [mark for mark in self.labels if not (mark.is_mask and _is_empty(mark.origin))]


@dataclass
class Survey:
    root: Path
    places: dict[Path, Place]
    looks: Looks = field(default_factory=Looks)
    photos: dict[Path, Found] = field(default_factory=dict)
    others: dict[Path, Reason] = field(default_factory=dict)
    """The pictures that are no photos."""
    skipped: list[Path] = field(default_factory=list)
    """Pictures in formats that are not read."""
    homes: dict[Path, Path] = field(default_factory=dict)
    """The folders that have labels in or directly below them, each with one of its labels."""
    visa: set[Path] = field(default_factory=set)
    """The photos that VisA's split file lists."""
    _clean: dict[Path, bool] = field(default_factory=dict)

    def missing_label(self, photo: Found) -> Reason | None:
        """Why the lack of a label does not show a photo to be good."""
        if photo.labelled or photo.place.good:
            return None
        folder = photo.path.parent
        while folder not in self._labelled and folder != self.root and is_serial(folder.name):
            folder = folder.parent
        if folder in self._labelled:
            # Some tools write nothing for a clean photo. Where others are labelled as clean, this is not one.
            return Reason(Cause.UNLABELLED) if self._states_clean(folder) else None
        home = next((above for above in photo.path.parents if above in self.homes), None)
        return Reason(Cause.UNLABELLED, self.homes[home]) if home else None

    def is_clean(self, photo: Found) -> bool:
        """Whether a folder's name or the labels show it to be good."""
        if photo.place.defect or photo.marks:
            return False
        implied = photo.path.parent in self._labelled and not self.missing_label(photo)
        return photo.place.good or (not photo.doubt and (photo.labelled or implied))

    @cached_property
    def _labelled(self) -> dict[Path, list[Found]]:
        return grouped((path.parent, it) for path, it in self.photos.items() if it.labelled or it.lists_all)

    def _states_clean(self, folder: Path) -> bool:
        if folder not in self._clean:
            self._clean[folder] = any(it.lists_all or not it.marks for it in self._labelled[folder])
        return self._clean[folder]


def _is_empty(mask: Path) -> bool:
    """One that cannot be read vouches for nothing."""
    try:
        small = mask.is_file() and mask.stat().st_size < 2**16
        return _is_blank(mask.read_bytes()) if small else not read_mask(mask).any()
    except (MirageError, OSError):
        return False


@lru_cache(64)
def _is_blank(content: bytes) -> bool:
    """Empty masks are mostly the same file over again."""
    return not read_mask(content).any()
