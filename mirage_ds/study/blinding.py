"""Bringing pictures to a form in which only their content tells the methods apart."""

import io
import math
from collections.abc import Iterable, Iterator, Mapping
from statistics import median

import numpy as np
from PIL import Image, ImageOps

from mirage_ds.types import Pixels

LONGEST_SIDE = 768
_UNNOTICED = 0.1
"""A stretch by this share."""
Size = tuple[float, float]


def common_size(sizes: Iterable[Size]) -> tuple[int, int]:
    """The proportions of the finest size, within the coarsest.

    Enlarged pictures would stand out as blurred, and generators often squeeze a photo into a small square.
    """
    sizes = list(sizes)
    width, height = max(sizes, key=lambda size: size[0] * size[1])
    scale = min(LONGEST_SIDE / max(width, height), *(min(w / width, h / height) for w, h in sizes))
    return max(round(width * scale), 1), max(round(height * scale), 1)


def blind(methods: Mapping[str, Iterable[Pixels]]) -> Iterator[tuple[str, bytes]]:
    """One category's pictures as JPEGs of one size and quality, in grey if any method has no colour."""
    images: dict[str, list[Image.Image]] = {method: [] for method in methods}
    usual: list[Size] = []
    for method, pictures in methods.items():
        shapes = []
        for pixels in pictures:
            shapes.append(pixels.shape)
            images[method].append(Image.fromarray(pixels))
            # Reduced at once, so that a category of large photos fits in memory.
            images[method][-1].thumbnail((2 * LONGEST_SIDE,) * 2, Image.Resampling.LANCZOS)
        usual.append((median(shape[1] for shape in shapes), median(shape[0] for shape in shapes)))
    size = common_size(usual)
    mode = "L" if any(all(map(_is_grey, each)) for each in images.values()) else "RGB"
    for method, each in images.items():
        squeezed = all(image.width == image.height for image in each)
        for image in each:
            yield (
                method,
                framed(image.resize(size, Image.Resampling.LANCZOS) if squeezed else image, size, mode),
            )


def framed(image: Image.Image, size: tuple[int, int], mode: str) -> bytes:
    """A picture of other proportions gets grey bars."""
    buffer, image = io.BytesIO(), image.convert(mode)
    near = abs(math.log(image.width * size[1] / (image.height * size[0]))) < _UNNOTICED
    shown = image.resize(size, Image.Resampling.LANCZOS) if near else ImageOps.pad(image, size, color="grey")
    shown.save(buffer, "JPEG", quality=95, subsampling=0)
    return buffer.getvalue()


def _is_grey(image: Image.Image) -> bool:
    pixels = np.atleast_3d(np.asarray(image))
    return bool((pixels == pixels[..., :1]).all())


def uncompressed(jpeg: bytes) -> bytes:
    """A BMP, whose length depends on its size alone: a compressed file's length tells how smooth it is."""
    buffer = io.BytesIO()
    Image.open(io.BytesIO(jpeg)).convert("RGB").save(buffer, "BMP")
    return buffer.getvalue()
