"""Photos and masks at the size that the benchmark's network sees."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from mirage_ds.types import Mask, Pixels


@dataclass(frozen=True)
class Examples:
    photos: Pixels
    """count x size x size x 3."""
    masks: Mask

    @classmethod
    def fit(cls, pairs: Iterable[tuple[Pixels, Mask | None]], size: int) -> "Examples":
        fitted = [(fit_photo(photo, size), fit_mask(mask, size)) for photo, mask in pairs]
        return cls(np.stack([photo for photo, _ in fitted]), np.stack([mask for _, mask in fitted]))

    def fingerprint(self) -> str:
        return hashlib.sha256(self.photos.tobytes() + self.masks.tobytes()).hexdigest()


def fit_photo(photo: Pixels, size: int) -> Pixels:
    small = cv2.resize(photo, (size, size), interpolation=cv2.INTER_AREA)
    return small if small.ndim == 3 else cv2.cvtColor(small, cv2.COLOR_GRAY2RGB)


def fit_mask(mask: Mask | None, size: int) -> Mask:
    """Pixels that are at least half defect. A mask too fine for that keeps its strongest pixels."""
    if mask is None:
        return np.zeros((size, size), bool)
    share = cv2.resize(mask.astype(np.float32), (size, size), interpolation=cv2.INTER_AREA)
    return share >= 0.5 if share.max() >= 0.5 else share > share.max() / 2
