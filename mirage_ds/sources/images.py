"""The one image reader, and the one PNG writer."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from mirage_ds.errors import MirageError
from mirage_ds.sources.decode import Samples, bands, decode, may_be_deep, name_of, split_alpha
from mirage_ds.sources.mask_levels import MAX_CLASS_ID, layer_levels, marked, palette_levels
from mirage_ds.types import Mask, Pixels

_CAMERA_DEPTHS = (8, 10, 12, 14, 16)


def read_image(file: Path | bytes, *, bits: int | None = None) -> Pixels:
    """Decode a photo upright, as 8-bit grey or RGB. Transparent pixels become white.

    `bits` is the depth in use in a 16-bit file, by default its own: 2**bits - 1 becomes 255.
    """
    decoded = decode(file)
    colours, opacity = split_alpha(decoded.samples)
    if decoded.indices is not None and (colours == colours[..., :1]).all():
        colours = colours[..., :1]
    if colours.dtype != np.uint8:
        colours = _to_8_bits(colours, file, bits)
    if opacity is not None:
        for rows in bands(*colours.shape[:2]):
            colours[rows] = 255 - np.rint((255 - colours[rows]) * opacity[rows]).astype(np.uint8)
    return np.ascontiguousarray(colours[..., 0] if colours.shape[2] == 1 else colours)


def _to_8_bits(colours: Samples, file: Path | bytes, bits: int | None) -> Pixels:
    own = _depth(colours, file)
    if colours.dtype.itemsize == 1:  # Signed, but with nothing below zero.
        return colours.astype(np.uint8)
    if bits is not None and int(colours.max()) >= 2**bits:
        raise MirageError(
            f"{name_of(file)} uses {own} bits, but its category is mapped from {bits}, which would clip it "
            "to white. Remove it, or build into a new --out."
        )
    top = 2 ** (bits or own) - 1
    return np.asarray(np.rint(np.arange(top + 1) * (255 / top)).astype(np.uint8)[colours])


def _depth(colours: Samples, file: Path | bytes) -> int:
    if colours.dtype.kind in "fc" or colours.min() < 0 or colours.max() > 65535:
        raise MirageError(
            f"{name_of(file)} has floating-point, negative or 32-bit values, with no known white. "
            "Save it with 8 or 16 bits."
        )
    return next(depth for depth in _CAMERA_DEPTHS if int(colours.max()) < 2**depth)


def bit_depth(file: Path | bytes) -> int | None:
    """The least of a camera's depths that holds a 16-bit file's values; None for an 8-bit file."""
    if not may_be_deep(file):
        return None
    colours = split_alpha(decode(file).samples)[0]
    return _depth(colours, file) if colours.dtype.itemsize > 1 else None


def shared_depth(files: Iterable[Path]) -> int | None:
    """The one depth for a category's 16-bit photos, so that equal light stays equally bright."""
    examples = {depth: file for file in files if (depth := bit_depth(file))}
    if not examples:
        return None
    least, most = min(examples), max(examples)
    if most - least >= 4:
        raise MirageError(
            f"{name_of(examples[least])} uses {least} bits and {name_of(examples[most])} uses {most}: one "
            "mapping would leave the first nearly black. Remove it, or give each camera its own category."
        )
    return most


def read_mask(file: Path | bytes, shape: tuple[int, ...] | None = None) -> Mask:
    """Decode a mask. With `shape`, that of its photo, another height or width is an error."""
    decoded = decode(file)
    samples = decoded.samples.view(np.uint8) if decoded.samples.dtype == np.int8 else decoded.samples
    colours, opacity = split_alpha(samples)
    if decoded.indices is not None and opacity is None:
        colours = palette_levels(colours, decoded.indices)
    if shape is not None and colours.shape[:2] != tuple(shape[:2]):
        raise MirageError(
            f"The mask {name_of(file)} is {colours.shape[1]} x {colours.shape[0]} pixels, but its photo is "
            f"{shape[1]} x {shape[0]}. Draw it on the upright photo at full size."
        )
    levels = colours[..., 0] if colours.shape[2] == 1 else colours.max(axis=2)
    if opacity is not None:
        levels = layer_levels(levels, opacity[..., 0])
    elif samples.shape[2] in (2, 4) and not samples[..., -1].any() and not np.ptp(levels):
        levels = np.zeros_like(levels)  # A clear layer that nobody painted on.
    elif levels.dtype.kind == "f" and levels.max() <= 1:
        levels = levels * 255
    if decoded.format in ("JPEG", "MPO") and 0 < levels.max() <= MAX_CLASS_ID:
        raise MirageError(f"The mask {name_of(file)} has class ids, which JPEG blurs. Export it as PNG.")
    region = marked(levels, coloured=opacity is None and bool((colours != colours[..., :1]).any()))
    if region.all() and np.ptp(colours, axis=(0, 1)).max() > 2 * MAX_CLASS_ID:
        raise MirageError(f"The mask {name_of(file)} has no dark background. Mark the region on black.")
    return region


def encode_png(picture: Pixels | Mask) -> bytes:
    """A PNG without metadata. A mask becomes mode L, 0/255."""
    import cv2

    pixels = picture.astype(np.uint8) * 255 if picture.dtype == np.bool_ else picture
    # Sensor grain has no repeats for zlib to find. After a predictor, plain run lengths (OpenCV's
    # default) give about as small a file as Pillow's level 6, several times faster.
    predictor = cv2.IMWRITE_PNG_FILTER_NONE if picture.dtype == np.bool_ else cv2.IMWRITE_PNG_FILTER_AVG
    options = [cv2.IMWRITE_PNG_FILTER, predictor]
    ordered = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return bytes(cv2.imencode(".png", ordered, options)[1].tobytes())
