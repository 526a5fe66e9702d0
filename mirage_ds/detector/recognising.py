"""Knowing a photo that a model was trained on, also after it was renamed, resized or saved as JPEG."""

import base64
from functools import cache

import numpy as np

from mirage_ds.arrays import grey, resize
from mirage_ds.types import Pixels

_SIDE, _WIDTH = 48, 32
_COPY = 0.6
"""In levels: by how much a copy's thumbnail may differ. It must also be far nearer than any other photo's."""


def signature(photo: Pixels) -> np.ndarray:
    """Random sums over a thumbnail. They keep the distances between photos, and do not give one back."""
    small = resize(grey(photo).astype(np.float32), (_SIDE, _SIDE)).ravel() - 128
    return np.asarray(_sums() @ small, np.float32)


@cache
def _sums() -> np.ndarray:
    # Stored signatures depend on this, so it takes the one generator whose stream numpy never changes.
    return (np.random.RandomState(0).randint(2, size=(_WIDTH, _SIDE**2)) * 2 - 1) / _SIDE


def as_text(signatures: np.ndarray) -> str:
    return base64.b64encode(signatures.astype("<f4").tobytes()).decode()


def is_among(photo: Pixels, text: str) -> bool:
    known = np.frombuffer(base64.b64decode(text), "<f4").reshape(-1, _WIDTH)
    if not len(known):
        return False
    gaps = np.sqrt(np.square(known - signature(photo)).mean(axis=1))
    others = np.sort(np.sqrt(np.square(known - known[gaps.argmin()]).mean(axis=1)))[1:]
    return bool(gaps.min() < max(1e-3, min(_COPY, 0.3 * others[0] if len(others) else _COPY)))
