"""Small picture operations that the rest of the package shares."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from mirage_ds.types import Box, Mask, Pixels

Floats = NDArray[np.floating[Any]]
Shape = tuple[int, ...]


def blur(picture: NDArray[Any], sigma: float) -> NDArray[Any]:
    """A wide one is made on a small copy, so that its cost does not grow."""
    if sigma <= 8:
        return cv2.GaussianBlur(picture, (2 * int(2.5 * sigma + 0.5) + 1,) * 2, sigma)
    small = tuple(max(1, round(2 * length / sigma)) for length in picture.shape[:2])
    return resize(blur(resize(picture, small), 1.9), picture.shape)


def resize(picture: NDArray[Any], shape: Shape) -> NDArray[Any]:
    """To a height and width, averaging when it shrinks so that nothing aliases."""
    height, width = shape[:2]
    if picture.shape[:2] == (height, width):
        return picture
    shrinks = height * width < picture.shape[0] * picture.shape[1]
    return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


def fitted(shape: Shape, side: float, multiple: int = 1) -> Shape:
    """The height and width with the proportions of `shape` and the area of a square of `side`."""
    scale = side / side_of(shape)
    return tuple(max(1, round(length * scale / multiple)) * multiple for length in shape[:2])


def side_of(shape: Shape) -> float:
    """The side of a square with the same area."""
    return float(np.sqrt(shape[0] * shape[1]))


def at_most(shape: Shape, side: float) -> Shape:
    """The height and width, reduced if need be to the area of a square of `side`."""
    return fitted(shape, min(side, side_of(shape)))


def shrink(picture: NDArray[Any], side: float) -> NDArray[Any]:
    return resize(picture, at_most(picture.shape, side))


def skimmed(picture: NDArray[Any], shape: Shape) -> NDArray[Any]:
    """Resize, reading at most 16 pixels for each, so that a huge photo costs no more."""
    if picture.shape[1] > 2 * shape[1]:
        picture = cv2.resize(picture, (2 * shape[1], 2 * shape[0]))
    return resize(picture, shape)


def glance(picture: NDArray[Any], shape: Shape) -> NDArray[Any]:
    """`skimmed`, in floats. A mask gives 0 to 1."""
    if picture.dtype == bool:
        return skimmed(picture.view(np.uint8) * np.uint8(255), shape) / np.float32(255)
    return skimmed(picture, shape).astype(np.float32)


def reduced(photo: Pixels, side: int) -> Pixels:
    """A quick RGB copy of about `side` x `side` pixels at most."""
    return rgb(skimmed(photo, at_most(photo.shape, side)))


def quantile(values: np.ndarray, share: float) -> float:
    """Of about a thousand of the values, which is several times faster; 0 where there are none."""
    sample = np.sort(values.ravel()[:: 1 + 2 * (values.size // 2000)])
    return float(sample[round(share * (len(sample) - 1))]) if len(sample) else 0.0


def beyond(picture: Floats, other: Floats, reach: int = 1) -> Floats:
    """By how much each pixel lies outside the range of the other picture's pixels near it."""
    window = np.ones((2 * reach + 1,) * 2, np.uint8)
    return picture - np.minimum(np.maximum(picture, cv2.erode(other, window)), cv2.dilate(other, window))


def grey(picture: NDArray[Any]) -> NDArray[Any]:
    return picture if picture.ndim == 2 else cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)


def rgb(picture: NDArray[Any]) -> NDArray[Any]:
    return cv2.cvtColor(picture, cv2.COLOR_GRAY2RGB) if picture.ndim == 2 else picture


def to_pixels(picture: NDArray[Any]) -> NDArray[np.uint8]:
    return np.rint(picture).clip(0, 255).astype(np.uint8)


def smooth_noise(shape: Shape, cells: int, rng: np.random.Generator) -> Floats:
    """Noise of about unit strength that varies over `cells` steps across the picture."""
    coarse = rng.standard_normal((cells, cells), dtype=np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def displace(picture: NDArray[Any], dx: Floats, dy: Floats, method: int = cv2.INTER_CUBIC) -> NDArray[Any]:
    """Each pixel takes the value found `dx` to its right and `dy` below it."""
    rows, columns = (np.arange(length, dtype=np.float32) for length in picture.shape[:2])
    return cv2.remap(picture, dx + columns, dy + rows[:, None], method, None, cv2.BORDER_REPLICATE)


def region(box: Box) -> tuple[slice, slice]:
    x, y, width, height = box
    return slice(y, y + height), slice(x, x + width)


def paste(source: Pixels, edit: Pixels, mask: Mask) -> Pixels:
    """A copy of `source` that shows `edit` inside `mask`."""
    return np.asarray(cv2.copyTo(edit, mask.astype(np.uint8), source.copy()))


def painted_out(picture: Pixels, mask: Mask) -> Pixels:
    """A guess at what lay under `mask`, from around it."""
    return np.asarray(cv2.inpaint(picture, mask.astype(np.uint8), 3, cv2.INPAINT_TELEA))
