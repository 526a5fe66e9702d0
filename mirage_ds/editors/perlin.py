"""DRAEM's synthetic anomaly (Zavrtanik et al., 2021), which GLASS also uses: a texture under Perlin noise."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageOps

from mirage_ds.arrays import resize, rgb
from mirage_ds.editors.baseline import Baseline
from mirage_ds.errors import MirageError
from mirage_ds.files import digest
from mirage_ds.morphology import resize_mask
from mirage_ds.sources.images import read_image
from mirage_ds.types import Defect, Mask, Pixels

_SIDE = 256
"""DRAEM's picture size."""


class Perlin(Baseline):
    name = "perlin"
    defects = (Defect(name="perlin", description="A foreign texture shows through patches of Perlin noise."),)

    def __init__(self, folder: str = "") -> None:
        """With a `folder` of textures, such as DTD, it takes its pictures from there."""
        self._files: list[Path] = []
        if folder:
            root = Path(folder).expanduser().absolute()
            files = (file for file in sorted(root.rglob("[!.]*")) if file.is_file())
            self._files = [file for file in files if file.suffix.lower() in Image.registered_extensions()]
            if not self._files:
                raise MirageError(
                    f"--editor perlin:{folder} needs a folder of pictures, and {root} has none."
                )
            # The name is published, and is part of each sample's id.
            self.name = f"perlin:{digest([(it.name, it.stat().st_size) for it in self._files])[:8]}"
            self.spec = f"perlin:{root}"

    def region(self, height: int, width: int, defect: Defect, rng: Generator) -> Mask:
        noise = perlin_noise(2 ** int(rng.integers(6)), 2 ** int(rng.integers(6)), rng)
        turn = cv2.getRotationMatrix2D((_SIDE / 2, _SIDE / 2), rng.uniform(-90, 90), 1)
        return resize_mask(cv2.warpAffine(noise, turn, (_SIDE, _SIDE)) > 0.5, (height, width))

    def fill(self, source: Pixels, mask: Mask, rng: Generator) -> Pixels:
        if self._files:
            picture = Image.fromarray(
                rgb(resize(read_image(self._files[rng.integers(len(self._files))]), (_SIDE, _SIDE)))
            )
        else:
            picture = _stand_in(rng)
        picture = _augmented(picture, rng).convert("L" if source.ndim == 2 else "RGB")
        texture = cv2.resize(np.asarray(picture), mask.shape[::-1])
        beta = rng.uniform(0, 0.8)
        return cv2.addWeighted(source, beta, texture, 1 - beta, 0)[mask]


def perlin_noise(rows: int, columns: int, rng: Generator) -> np.ndarray:
    """Gradient noise from -1 to 1 on a lattice of `rows` x `columns` cells."""
    angles = rng.uniform(0, 2 * np.pi, (rows + 1, columns + 1)).astype(np.float32)
    slope_y, slope_x = np.sin(angles), np.cos(angles)

    def weights(cells: int) -> tuple[np.ndarray, np.ndarray]:
        offset = (np.arange(_SIDE)[:, None] * cells / _SIDE - np.arange(cells + 1)).astype(np.float32)
        near = np.maximum(1 - np.abs(offset), 0)
        fade = near**3 * (near * (6 * near - 15) + 10)
        return fade, fade * offset

    (fade_y, along_y), (fade_x, along_x) = weights(rows), weights(columns)
    return 2**0.5 * (along_y @ slope_y @ fade_x.T + fade_y @ slope_x @ along_x.T)


@cache
def _textures() -> tuple[Image.Image, ...]:
    from skimage import data

    return tuple(Image.fromarray(load()) for load in (data.brick, data.grass, data.gravel))


def _stand_in(rng: Generator) -> Image.Image:
    """A coloured crop of a CC0 texture stands in for DTD."""
    whole = _textures()[rng.integers(3)]
    side = int(rng.integers(64, whole.width))
    left, top = rng.integers(whole.width - side, size=2).tolist()
    grey = whole.crop((left, top, left + side, top + side)).resize((_SIDE, _SIDE))
    dark, light = rng.integers([[0], [96]], [[160], [256]], (2, 3)).tolist()
    return ImageOps.colorize(grey, tuple(dark), tuple(light))


def _augmented(picture: Image.Image, rng: Generator) -> Image.Image:
    """By three of DRAEM's augmentations."""
    augmentations = [
        lambda p: ImageEnhance.Contrast(p).enhance(rng.uniform(0.5, 2)),
        lambda p: ImageEnhance.Brightness(p).enhance(rng.uniform(0.7, 1.3)),
        lambda p: ImageEnhance.Sharpness(p).enhance(rng.uniform(0, 2)),
        lambda p: ImageEnhance.Color(p).enhance(rng.uniform(0.5, 1.5)),
        lambda p: ImageOps.solarize(p, int(rng.integers(32, 129))),
        lambda p: ImageOps.posterize(p, int(rng.integers(1, 9))),
        lambda p: p.rotate(rng.uniform(-45, 45)),
        ImageOps.invert,
        ImageOps.autocontrast,
        ImageOps.equalize,
    ]
    for index in rng.choice(len(augmentations), 3, replace=False):
        picture = augmentations[index](picture)
    return picture
