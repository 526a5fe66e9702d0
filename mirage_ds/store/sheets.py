"""Contact sheets, by which a user can check at a glance what a build took."""

import math
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import NamedTuple, TypeVar

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from mirage_ds.arrays import resize, rgb
from mirage_ds.files import replacing
from mirage_ds.types import Mask, Pixels

T = TypeVar("T")
_GAP, _LINE, _WIDTH = 4, 14, 1600
_PRODUCT = (40, 230, 80)
_REGIONS = ((255, 60, 200), (255, 200, 0), (0, 200, 255), (255, 110, 40), (170, 120, 255))


class Tile(NamedTuple):
    pixels: Pixels
    caption: str


def spread(items: Sequence[T], most: int) -> list[T]:
    """At most so many, from all over the sequence."""
    return list(items[:: math.ceil(len(items) / most) or 1])


def tile(
    photo: Pixels, caption: str, side: int, product: Mask | None = None, regions: Sequence[Mask] = ()
) -> Tile:
    shape = tuple(max(1, round(length * side / max(photo.shape[:2]))) for length in photo.shape[:2])
    small = rgb(resize(photo, shape)).copy()
    if product is not None:
        small[resize(product.view(np.uint8) * 255, shape) < 128] //= 2
    for mask, colour in ((product, _PRODUCT), *zip(regions, cycle(_REGIONS))):
        if mask is not None:
            shrunk = (resize(mask.view(np.uint8) * 255, shape) > 127).view(np.uint8)
            cv2.drawContours(
                small, cv2.findContours(shrunk, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0], -1, colour
            )
    return Tile(small, caption)


def draw_sheet(file: Path, title: str, tiles: Sequence[Tile]) -> None:
    down = max(each.pixels.shape[0] for each in tiles) + _LINE + _GAP
    across = max(96, *(each.pixels.shape[1] for each in tiles)) + _GAP
    columns = max(1, min(len(tiles), _WIDTH // across))
    size = max(640, columns * across + _GAP), math.ceil(len(tiles) / columns) * down + 2 * _LINE
    sheet, font = Image.new("RGB", size, "white"), ImageFont.load_default(10)
    pen = ImageDraw.Draw(sheet)
    pen.text((_GAP, _GAP), title, "black", font_size=13)
    for index, each in enumerate(tiles):
        left, top = _GAP + index % columns * across, 2 * _LINE + index // columns * down
        sheet.paste(Image.fromarray(each.pixels), (left, top))
        pen.text(
            (left, top + len(each.pixels)), " ".join(each.caption.split())[-(across // 6) :], "black", font
        )
    with replacing(file) as partial:
        sheet.save(partial, "JPEG", quality=85, subsampling=0)
