"""Pictures for people to look at: thumbnails, outlines, heat and contact sheets."""

import io
import math
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mirage_ds.arrays import resize, rgb, to_pixels
from mirage_ds.files import replacing
from mirage_ds.morphology import grown, resize_mask
from mirage_ds.types import Heatmap, Mask, Pixels

_GAP, _LINE, _WIDTH = 4, 16, 1600
_PRODUCT = (40, 230, 80)
_REGIONS = ((255, 60, 200), (255, 200, 0), (0, 200, 255), (255, 110, 40), (170, 120, 255))


class Tile(NamedTuple):
    pixels: Pixels
    caption: str


def spread[T](items: Sequence[T], most: int) -> list[T]:
    """At most so many, from all over the sequence."""
    return list(items[:: math.ceil(len(items) / most) or 1])


def thumbnail(photo: Pixels, side: int) -> Pixels:
    """In RGB, with this longest side."""
    return rgb(
        resize(photo, tuple(max(1, round(it * side / max(photo.shape[:2]))) for it in photo.shape[:2]))
    )


def outlined(picture: Pixels, mask: Mask | None, colour: Sequence[int], margin: int = 2) -> Pixels:
    """With a line around a mask of any size. The `margin` keeps it from hiding a thin defect."""
    if mask is None:
        return picture
    # Averaged as floats, since a few pixels of a large photo would round to nothing.
    covered = resize(mask.astype(np.float32), picture.shape) > (0 if margin else 0.5)
    contours = cv2.findContours(
        grown(covered, margin).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
    )[0]
    return np.asarray(cv2.drawContours(picture.copy(), contours, -1, colour))


def in_colours(heatmap: Heatmap) -> Pixels:
    """On the fixed scale of 0 to 1: stretching it would show a defect where there is none."""
    return np.ascontiguousarray(cv2.applyColorMap(to_pixels(heatmap * 255), cv2.COLORMAP_INFERNO)[..., ::-1])


def encode_jpeg(picture: Pixels, quality: int) -> bytes:
    Image.fromarray(picture).save(buffer := io.BytesIO(), "JPEG", quality=quality, subsampling=0)
    return buffer.getvalue()


def tile(
    photo: Pixels, caption: str, side: int, product: Mask | None = None, regions: Sequence[Mask] = ()
) -> Tile:
    small = thumbnail(photo, side)
    if product is not None:
        small = np.where(resize_mask(product, small.shape)[..., None], small, small // 2)
    for mask, colour in ((product, _PRODUCT), *zip(regions, cycle(_REGIONS))):
        small = outlined(small, mask, colour, 0)
    return Tile(small, caption)


def draw_sheet(file: Path, title: str, tiles: Sequence[Tile], most: int = 99) -> None:
    down = max((each.pixels.shape[0] for each in tiles), default=0) + _LINE + _GAP
    across = max([96, *(each.pixels.shape[1] for each in tiles)]) + _GAP
    columns = max(1, min(len(tiles), most, _WIDTH // across))
    size = max(640, columns * across + _GAP), math.ceil(len(tiles) / columns) * down + 2 * _LINE
    sheet, font = Image.new("RGB", size, "white"), ImageFont.load_default(10 if across < 160 else 12)
    pen = ImageDraw.Draw(sheet)
    pen.text((_GAP, _GAP), title, "black", font_size=13)
    for index, each in enumerate(tiles):
        left, top = _GAP + index % columns * across, 2 * _LINE + index // columns * down
        sheet.paste(Image.fromarray(each.pixels), (left, top))
        pen.text(
            (left, top + len(each.pixels)), " ".join(each.caption.split())[-(across // 6) :], "black", font
        )
    with replacing(file) as partial:
        sheet.save(partial, Image.registered_extensions()[file.suffix], quality=85, subsampling=0)
