"""Why a picture is not taken as a good photo."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Cause(StrEnum):
    """Each reads on from "Left out: "."""

    HELD_OUT = "in a test split"
    MASK = "a mask"
    OVERLAY = "named as a photo with drawing on it"
    MEASUREMENT = "measurements that go with a photo"
    BLANK = "wholly black"
    OVERVIEW = "a stray picture beside the products' folders"
    MARKED = "marked by a mask or a label file"
    NAMED = "named as defective"
    UNSORTED = "not among the photos named as good"
    UNLABELLED = "without a label, where others have one"
    UNCLEAR = "not known to be good"


REMEDY = "Put the good photos in a folder named good; whatever lies beside it is then left out."
NO_PHOTOS = (Cause.MASK, Cause.OVERLAY, Cause.MEASUREMENT)


@dataclass(frozen=True)
class Reason:
    cause: Cause
    witness: Path | None = None
    """The file or folder that shows it."""
    question: str = ""
    """With `UNCLEAR`: what is ambiguous and how to settle it. It stops a build."""
