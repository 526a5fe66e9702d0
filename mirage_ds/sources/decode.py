"""Opening a picture file within limits, and decoding it upright at its full depth."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from stat import S_ISREG
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import PREFIXES

from mirage_ds.errors import MirageError
from mirage_ds.sources.folders import FORMATS
from mirage_ds.sources.tiff import UnsupportedTiff, decode_page, first_page
from mirage_ds.text import printable

MAX_PIXELS = 80_000_000
MAX_SIDE = 65_500
MAX_FILE_BYTES = 2**30

Samples = NDArray[Any]
"""Height x width x channels: grey or RGB, then alpha if there are two or four."""

_FORMATS = ("PNG", "JPEG", "BMP", "TIFF", "WEBP")
_BROKEN = (OSError, SyntaxError, ValueError, EOFError, struct.error, TypeError, IndexError, OverflowError)
_TOO_LARGE = f"the limit is {MAX_PIXELS // 10**6} megapixels and {MAX_SIDE:,} a side. Crop or reduce it."
_BAND = 2**20
"""Pixels that are converted at a time, so that a large photo is never copied whole."""


@dataclass(frozen=True)
class Decoded:
    samples: Samples
    """Upright: uint8, or what a deep file holds."""
    indices: Samples | None = None
    """Into the palette, if the file has one."""
    format: str = "TIFF"


def name_of(file: Path | bytes) -> str:
    return "the image" if isinstance(file, bytes) else printable(str(file))


def bands(height: int, width: int) -> Iterator[slice]:
    """All the rows, a few at a time."""
    step = max(1, _BAND // max(1, width))
    return (slice(top, min(top + step, height)) for top in range(0, height, step))


@contextmanager
def _stream(file: Path | bytes) -> Iterator[IO[bytes]]:
    """A failure to decode it inside the block names the file.

    Given a path instead, Pillow maps an uncompressed TIFF into memory, with the wrong width if it is turned.
    """
    problem = f"Cannot read {name_of(file)}"
    try:
        size = len(file) if isinstance(file, bytes) else file.stat().st_size
        if not size or not (isinstance(file, bytes) or S_ISREG(file.stat().st_mode)):
            raise MirageError(f"{problem}: it is empty, or not a file. Replace or remove it.")
        if size > MAX_FILE_BYTES:
            raise MirageError(f"{problem}: it is larger than {MAX_FILE_BYTES // 2**30} GiB, the limit.")
        with io.BytesIO(file) if isinstance(file, bytes) else file.open("rb") as stream:
            yield stream
    except UnsupportedTiff as error:
        raise MirageError(f"{problem}: {error}") from error
    except MirageError:
        raise
    except MemoryError as error:
        raise MirageError(f"{problem}: not enough memory. Crop or reduce it.") from error
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise MirageError(f"{problem}: it has too many pixels; {_TOO_LARGE}") from error
    except UnidentifiedImageError as error:
        raise MirageError(f"{problem}: it is damaged, or not {FORMATS}. Convert or remove it.") from error
    except _BROKEN as error:
        cause = getattr(error, "strerror", None) or f"it is damaged ({error}). Replace or remove it"
        raise MirageError(f"{problem}: {cause}.") from error


def _check_size(width: int, height: int, file: Path | bytes) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise MirageError(f"Cannot read {name_of(file)}: it is {width} x {height} pixels; {_TOO_LARGE}")


@contextmanager
def opened(file: Path | bytes) -> Iterator[Image.Image]:
    """The file with only its header read. A failure to decode it inside the block names it."""
    with _stream(file) as stream, Image.open(stream, formats=_FORMATS) as image:
        _check_size(*image.size, file)
        yield image


def may_be_deep(file: Path | bytes) -> bool:
    """False if its header shows that it has 8 bits a channel at most."""
    with _stream(file) as stream:
        if stream.read(4) in PREFIXES:
            with first_page(file) as page:
                return bool(np.max(page.bitspersample) > 8)
    with opened(file) as image:
        return ";16" in _raw_mode(image)


def count_pages(file: Path | bytes) -> int:
    """The pictures in a file, of which `decode` gives the first. A preview of it is none."""
    with _stream(file) as stream:
        if stream.read(4) in PREFIXES:
            with first_page(file) as first:
                return sum(not (page.is_reduced or page.is_mask) for page in first.parent.pages)
        image = Image.open(stream, formats=_FORMATS)
        return 1 if image.format == "MPO" else int(getattr(image, "n_frames", 1))


def decode(file: Path | bytes) -> Decoded:
    with _stream(file) as stream:
        if stream.read(4) in PREFIXES:
            with first_page(file) as page:
                _check_size(page.imagewidth, page.imagelength, file)
                _check_size(page.tilewidth, page.tilelength, file)
                (samples, indices), orientation = decode_page(page), page.tags.valueof("Orientation")
            indices = None if indices is None else _upright(indices, orientation)
            return Decoded(_upright(samples, orientation), indices)
        image = Image.open(stream, formats=_FORMATS)
        _check_size(*image.size, file)
        if image.format == "PNG":
            image.verify()  # Decoding skips the checksums, so a flipped bit can go unseen.
            image = Image.open(stream, formats=_FORMATS)
        with image:
            samples = _deep(image, file) if ";16" in _raw_mode(image) else _shallow(image)
            orientation = None
            with suppress(*_BROKEN):  # Viewers too show a photo with damaged EXIF as it is stored.
                orientation = image.getexif().get(ExifTags.Base.Orientation)
            indices = _upright(np.asarray(image), orientation) if image.mode == "P" else None
            return Decoded(_upright(samples, orientation), indices, image.format or "")


def _raw_mode(png: Image.Image) -> str:
    return str(png.tile[0].args) if isinstance(png, PngImageFile) else ""


def _shallow(image: Image.Image) -> Samples:
    image.load()
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    samples = np.empty((image.height, image.width, len(mode)), np.uint8)
    for rows in bands(image.height, image.width):
        band = image.crop((0, rows.start, image.width, rows.stop))
        samples[rows] = np.atleast_3d(np.asarray(band if band.mode == mode else band.convert(mode)))
    return samples


def _deep(png: Image.Image, file: Path | bytes) -> Samples:
    """Pillow keeps only the high byte of a colour, which leaves a 12-bit photo black."""
    import imagecodecs

    png.load()  # Finds a truncated file, and EXIF that follows the pixels.
    return np.asarray(imagecodecs.png_decode(file if isinstance(file, bytes) else file.read_bytes()))


def _upright(samples: Samples, orientation: int | None) -> Samples:
    """Apply an EXIF orientation."""
    samples = np.atleast_3d(samples)
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        samples = samples[:, ::-1]
    return samples[::-1] if orientation in (3, 4, 7, 8) else samples


def split_alpha(samples: Samples) -> tuple[Samples, NDArray[np.float32] | None]:
    """The colours, and the opacity from 0 to 1 if it says anything: cameras leave an unused alpha at zero."""
    if samples.shape[2] in (1, 3):
        return samples, None
    colours, alpha = samples[..., :-1], samples[..., -1:]
    if alpha.min() == alpha.max():
        return colours, None
    return colours, np.divide(alpha, np.iinfo(alpha.dtype).max, dtype=np.float32)
