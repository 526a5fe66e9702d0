"""The records that flow between stages."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

Pixels = NDArray[np.uint8]
"""A picture: height x width when grey, height x width x 3 (RGB) otherwise."""
Mask = NDArray[np.bool_]
Heatmap = NDArray[np.float32]
"""Evidence of change from 0 to 1, in the source's frame."""
Box = tuple[int, int, int, int]
"""x, y, width, height."""

GOOD = "good"
"""The `defect_type` of a source photo."""
CORRECTED = "user-corrected"
"""The `masker` of a sample whose mask a reviewer has drawn."""
DRAFTED = "model-labelled"
"""That of a real example whose mask nobody drew."""


@dataclass(frozen=True)
class Pair:
    """A source and its edit, registered to it: same shape, same tone. `valid` is where the edit has data."""

    source: Pixels
    edited: Pixels
    valid: Mask
    keywords: tuple[str, ...] = ()


class Record(BaseModel):
    """Immutable, and strict about unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def but(self, **changes: object) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)


class Place(StrEnum):
    """Where a piece of work runs. An editor names its own as `runs_on`."""

    CPU = "cpu"
    """In this process. An editor that runs here is a painter."""
    DEVICE = "device"
    """In the workers, one on each device."""
    REMOTE = "remote"
    """Behind requests that may fail and may cost money."""


class Defect(Record):
    name: str
    description: str
    keywords: tuple[str, ...] = ()
    share: float | None = None
    """Its weight among the category's defects; 1 if None."""
    min_area: float | None = None
    max_area: float | None = None
    """Fractions of the photo, which take the place of --min-area and --max-area."""


class Reason(StrEnum):
    """Why an attempt is not in the dataset."""

    BLOCKED = "blocked"
    NO_IMAGE = "no_image"
    NO_PLACE = "no_place"
    UNALIGNED = "unaligned"
    UNCHANGED = "unchanged"
    TOO_SMALL = "too_small"
    TOO_LARGE = "too_large"
    OUTSIDE_ROI = "outside_roi"
    OFF_PRODUCT = "off_product"
    NO_DEFECT = "no_defect"
    CLIP_C1 = "clip_c1"
    CLIP_C2 = "clip_c2"
    CLIP_C3 = "clip_c3"
    REVIEWER = "reviewer"


class Rejected(Exception):
    """One attempt failed; the others go on."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(detail or reason.value)
        self.reason = reason
        self.detail = detail


class Similarities(Record):
    """CLIP's cosine similarity of each picture (edited, source) to each prompt (defect, normal)."""

    edited_defect: float
    edited_normal: float
    source_defect: float
    source_normal: float

    @property
    def margins(self) -> tuple[float, float, float]:
        """By how much the paper's conditions C1, C2 and C3 hold; negative where one fails."""
        return (
            self.edited_defect - self.source_normal,
            self.edited_defect - self.edited_normal,
            self.edited_defect - self.source_defect,
        )


class Sample(Record):
    """A row of the dataset without its two pictures. The defaults describe a source photo."""

    id: str
    source_id: str
    source_file: str
    category: str
    defect_type: str = GOOD
    prompt: str = ""
    description: str = ""
    similarities: Similarities | None = None
    change_score: float = 0.0
    mask_area: float = 0.0
    bbox: Box = (0, 0, 0, 0)
    editor: str = ""
    masker: str = ""
    reviewed: bool = False
    real: bool = False
    """Whether a real part had this defect."""
    donor_id: str = ""
    """For a graft, the id of the real or bought sample whose defect it carries."""
    group_id: str = ""
    """Equal for rows that share pixels; empty means `source_id`. The dataset's writer sets it."""
    region_score: float | None = None
    """The region filter's confidence that the mask shows the defect, from 0 to 1."""

    @property
    def clip_score(self) -> float | None:
        return self.similarities.edited_defect if self.similarities else None

    @property
    def clip_margin(self) -> float | None:
        return min(self.similarities.margins) if self.similarities else None


@dataclass(frozen=True)
class Row:
    """A sample and the PNG files of its pictures. A source photo has no mask file: its mask is empty.

    The files are named after their content, so equal samples with equal file names are equal rows.
    """

    sample: Sample
    image: Path
    mask: Path | None = None
