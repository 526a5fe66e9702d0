"""Random colours and textures, for grounds and parts alike."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from skimage import data

from mirage_ds.editors.product.network import SIDE

Y, X = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j].astype(np.float32)
PIXEL = 2 / SIDE


def between(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def cloud(rng: Generator, across: float, down: float | None = None) -> np.ndarray:
    """Smooth noise whose features have the given size in pixels."""
    cells = rng.standard_normal((int(SIDE / (down or across)) + 2, int(SIDE / across) + 2), np.float32)
    return cv2.resize(cells, (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def step(distance: np.ndarray) -> np.ndarray:
    """1 where the distance, in half frames, is positive, with a smooth edge."""
    return np.clip(distance / PIXEL + 0.5, 0, 1).astype(np.float32)


def mix(below: np.ndarray, above: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return below + (above - below) * spread(alpha)


def spread(field: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(field.astype(np.float32, copy=False), cv2.COLOR_GRAY2RGB)


def axes(rng: Generator, upright: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
    angle = rng.integers(4) * np.pi / 2 + rng.normal(0, 0.02) if rng.random() < upright else rng.uniform(0, 7)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return X * cos + Y * sin, Y * cos - X * sin


def colour(rng: Generator) -> np.ndarray:
    level = rng.choice([rng.uniform(4, 50), rng.uniform(30, 230), rng.uniform(170, 270)], p=[0.25, 0.5, 0.25])
    hue = rng.uniform(0.1, 1, 3) ** rng.choice([0, 0.08, 0.4, 1])
    return (level * hue / hue.max()).astype(np.float32)


@cache
def _pictures(textures: bool) -> list[np.ndarray]:
    """Those of scikit-image's pictures that are CC0 or in the public domain."""
    objects = (data.astronaut, data.coffee, data.chelsea, data.rocket, data.camera, data.text, data.retina)
    loaded = [
        load() for load in ((data.brick, data.gravel, data.immunohistochemistry) if textures else objects)
    ]
    return [each if each.ndim == 3 else np.dstack([each] * 3) for each in loaded]


def cutting(rng: Generator, *, textures: bool) -> np.ndarray:
    pictures = _pictures(textures)
    picture = pictures[rng.integers(len(pictures))]
    side = int(rng.uniform(0.35, 1) * min(picture.shape[:2]))
    top, left = rng.integers(np.array(picture.shape[:2]) - side + 1)
    piece = cv2.resize(picture[top : top + side, left : left + side], (SIDE, SIDE))
    return np.rot90(piece, rng.integers(4))[..., rng.permutation(3)].astype(np.float32)


def pattern(rng: Generator) -> np.ndarray:
    """Grain, weave, ribs, mesh, perforations, chippings or a photographed texture, of about unit range."""
    kind = rng.choice(8, p=[0.24, 0.12, 0.1, 0.1, 0.1, 0.1, 0.1, 0.14])
    if kind == 0:
        size = between(rng, 1, 6)
        return 0.5 * cloud(rng, size) + rng.uniform(0, 0.3) * cloud(rng, 3 * size)
    if kind == 1:
        size, length = between(rng, 1, 5), between(rng, 10, 160)
        grain = 0.4 * cloud(rng, size, length) + rng.uniform(0, 0.5) * cloud(rng, 5 * size, 2 * length)
        u, v = axes(rng, 0.7)
        u, v = (u + between(rng, 0.002, 0.06) * cloud(rng, 50) + 1) / PIXEL, (v + 1) / PIXEL
        return cv2.remap(grain, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    if kind == 2:
        size = between(rng, 2, 9)
        return np.clip(4 * (cloud(rng, size) + 0.4 * cloud(rng, size / 2) - rng.uniform(0, 2)), 0, 2)
    if kind == 7:
        grey = cutting(rng, textures=True)[..., 0]
        return (grey - grey.mean()) / (2 * grey.std() + 1)
    period = between(rng, 2.5, 24 if kind < 5 else 50)
    wobble = between(rng, 0.02, 0.7)
    u, v = (
        np.sin(axis * (np.pi * SIDE / period) + rng.uniform(0, 7) + wobble * cloud(rng, 25))
        for axis in axes(rng)
    )
    if kind == 3:
        return np.tanh(between(rng, 1, 5) * u * v) + rng.uniform(0, 0.5) * cloud(rng, 1.3)
    if kind == 4:
        return np.tanh(between(rng, 1, 4) * (u + rng.uniform(-0.8, 0.8)))
    thickness = min(between(rng, 1.2, 7 if kind == 5 else 16) / period, 0.45)
    near = np.maximum(u, v * rng.choice([1, 1, 0])) if kind == 5 else u + v - 1
    return 2 * np.clip(
        (near - float(np.cos(np.pi * thickness))) * period / (8 * thickness + 1) / 3 + 0.3, 0, 1
    )


def material(rng: Generator, base: np.ndarray, plain: float) -> np.ndarray:
    """`plain` is the chance that it has no texture."""
    picture = cv2.merge([np.full((SIDE, SIDE), value, np.float32) for value in base])
    for strength in () if rng.random() < plain else (between(rng, 0.04, 0.55), between(rng, 0.01, 0.12)):
        towards = (base + 12) * rng.choice([-1, -1, 1]) + rng.choice([0, 0, 0.5]) * (colour(rng) - base)
        picture += cv2.transform(spread(pattern(rng)), np.diag(strength * towards))
    return np.maximum(picture, 0)
