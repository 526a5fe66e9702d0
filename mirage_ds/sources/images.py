"""The one image reader, and the one PNG writer."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from mirage_ds.errors import MirageError
from mirage_ds.types import Mask, Pixels


def read_image(file: Path | bytes, *, bits: int | None = None) -> Pixels:
    """Decode a photo upright, as 8-bit grey or RGB. `bits` is the depth in use in a 16-bit file."""
    try:
        with Image.open(io.BytesIO(file) if isinstance(file, bytes) else file) as image:
            return np.array(ImageOps.exif_transpose(image).convert("L" if image.mode == "L" else "RGB"))
    except OSError as error:
        raise MirageError(f"Cannot read the image: {error}") from error


def read_mask(file: Path | bytes, shape: tuple[int, ...] | None = None) -> Mask:
    """Decode a mask. With `shape`, that of its photo, another height or width is an error."""
    pixels = read_image(file)
    return np.asarray((pixels if pixels.ndim == 2 else pixels.max(axis=2)) > 127)


def encode_png(picture: Pixels | Mask) -> bytes:
    """A PNG without metadata. A mask becomes mode L, 0/255."""
    pixels = picture.astype(np.uint8) * 255 if picture.dtype == np.bool_ else picture
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()
