"""The protocol of models that find what changed between two pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from mirage_ds.types import Heatmap, Mask, Pixels


@dataclass(frozen=True)
class Pair:
    """A source and its edit, registered to it: same shape, same tone. `valid` is where the edit has data."""

    source: Pixels
    edited: Pixels
    valid: Mask
    keywords: tuple[str, ...] = ()


class Masker(Protocol):
    name: str
    """The ids of its models, for the `masker` column. Never a local path."""

    def heatmaps(self, pairs: Sequence[Pair]) -> list[Heatmap]:
        """One heatmap a pair, whatever else is in the batch."""
