"""TIFF files, all of which tifffile decodes: Pillow misreads several kinds without a word."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mirage_ds.errors import MirageError

_CHANNELS = {"MINISWHITE": 1, "MINISBLACK": 1, "PALETTE": 1, "RGB": 3, "YCBCR": 3, "SEPARATED": 4}
_UNUSED, _PREMULTIPLIED = 0, 1
_FLOAT = 3
_MOST_SAMPLES = 8


class UnsupportedTiff(MirageError):
    """A sound file of a kind that is not read. The message says which."""


@contextmanager
def first_page(file: Path | bytes) -> Iterator[Any]:
    """Only the header is read. Whatever is wrong with the file, here or in the block, is a ValueError."""
    import tifffile

    logging.getLogger("tifffile").setLevel(logging.CRITICAL)
    try:
        with tifffile.TiffFile(io.BytesIO(file) if isinstance(file, bytes) else file) as tiff:
            yield tiff.pages.first
    except (ValueError, MemoryError):
        raise
    except Exception as error:  # Each of its codecs has errors of its own.
        raise ValueError(str(error)) from error


def is_measurement(file: Path) -> bool:
    """Whether it holds floating-point values, as heights and point clouds do."""
    with suppress(ValueError), first_page(file) as page:
        return bool(page.sampleformat == _FLOAT)
    return False


def decode_page(page: Any) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Grey or RGB samples with plain alpha, and the indices into its palette if it has one."""
    ends = [start + size for start, size in zip(page.dataoffsets, page.databytecounts, strict=True)]
    if not ends or max(ends) > page.parent.filehandle.size:
        raise ValueError("it is cut short")
    kind, bits = getattr(page.photometric, "name", ""), page.bitspersample
    colours = _CHANNELS.get(kind, _MOST_SAMPLES + 1)
    fits = colours <= page.samplesperpixel <= _MOST_SAMPLES and page.imagedepth == 1 and page.dtype
    if not fits or not isinstance(bits, int) or (kind in ("SEPARATED", "YCBCR") and bits != 8):
        raise UnsupportedTiff(
            f"it is a TIFF with {page.samplesperpixel} samples of {bits} bits "
            f"({kind.replace('SEPARATED', 'CMYK')}), which is not read. Save it as PNG, or as an RGB TIFF."
        )
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    samples = np.moveaxis(planes[..., 0], 0, 2) if len(planes) > 1 else planes[0]
    if kind == "PALETTE":
        palette = page.colormap.T >> 8 * (page.colormap.max() > 255)  # Some writers forget its 16 bits.
        return palette.astype(np.uint8)[samples[..., 0].astype(np.uint16)], samples[..., :1]
    if kind == "SEPARATED" or (kind == "YCBCR" and "JPEG" not in page.compression.name):
        mode, content = "YCbCr" if kind == "YCBCR" else "CMYK", samples[..., :colours].tobytes()
        return np.array(Image.frombytes(mode, samples.shape[1::-1], content).convert("RGB")), None
    if bits < 8:
        samples, bits = samples * np.uint8(255 // (2**bits - 1)), 8
    extra = page.extrasamples[0] if page.extrasamples else None
    has_alpha = samples.shape[2] > colours and extra != _UNUSED and samples.dtype.kind == "u"
    samples = samples[..., : colours + has_alpha]
    if has_alpha and extra == _PREMULTIPLIED and samples[..., -1].any():
        top = np.iinfo(samples.dtype).max
        scale = top / np.maximum(samples[..., -1:], 1).astype(np.float32)
        samples[..., :-1] = np.rint(samples[..., :-1] * scale).clip(0, top)
    if kind == "MINISWHITE" and samples.dtype.kind == "u":
        samples[..., 0] = 2**bits - 1 - samples[..., 0]
    return samples, None
