"""A small U-Net that tells parts from their ground. `scripts/finder` fits it on drawn scenes."""

import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import cv2
import numpy as np

from mirage_ds.arrays import rgb, skimmed
from mirage_ds.editors.product.ground import Contrast, against_ground
from mirage_ds.morphology import grown, morph
from mirage_ds.types import Mask, Pixels

SIDE, CHANNELS = 160, 7
_running = threading.Lock()


@dataclass(frozen=True)
class Verdict:
    chance: np.ndarray
    """For each pixel, the probability that it shows a part."""
    like_ground: Mask
    """The network tends to fill a part's openings. These areas of its parts have the ground's colour."""
    alike: float
    """The share of the parts that colour alone cannot tell from the ground."""


def features(picture: np.ndarray, contrast: Contrast) -> np.ndarray:
    """The picture as a difference from its ground, which makes all grounds and exposures look alike."""
    logs = cv2.split(np.log(picture + 12))
    ground = cv2.split(np.log(contrast.ground + 12))
    return np.stack(
        [
            *(2 * (own - other) for own, other in zip(logs, ground, strict=True)),
            sum(logs) / 3 - 4.3,
            np.arcsinh(contrast.lighter / (2 * contrast.noise[0])) / 2,
            np.arcsinh(contrast.tinted / (2 * contrast.noise[1])) / 2,
            np.ones_like(logs[0]),  # With zero padding, this shows where the frame ends.
        ]
    )


def square(photo: Pixels) -> Pixels:
    """The photo as the network sees it."""
    return rgb(skimmed(photo, (SIDE, SIDE)))


def judge(photo: Pixels) -> Verdict:
    return _judge(square(photo).tobytes())


@lru_cache(maxsize=128)  # A build asks about each photo many times.
def _judge(pixels: bytes) -> Verdict:
    picture = np.frombuffer(pixels, np.uint8).reshape(SIDE, SIDE, 3).astype(np.float32)
    contrast = against_ground(picture)
    inputs = features(picture, contrast)[None]
    with _running:
        _network().setInput(inputs)
        chance = 0.5 + 0.5 * np.tanh(_network().forward()[0, 0] / 2)
    # The network can take a plain board for a table, and only its components for parts.
    chance = np.maximum(chance, np.float32(0.95) * contrast.island(chance > 0.85))
    alike = contrast.ground_among(chance > 0.5)
    # Thin lines within a part are its own pattern.
    alike &= grown(morph(alike | (chance <= 0.5), cv2.MORPH_OPEN, 1), 1)
    return Verdict(chance, alike, float(np.average(contrast.bare, weights=(chance > 0.5) + 1e-6)))


@cache
def _network() -> Any:
    return cv2.dnn.readNetFromONNX(np.frombuffer((files(__package__) / "finder.onnx").read_bytes(), np.uint8))
