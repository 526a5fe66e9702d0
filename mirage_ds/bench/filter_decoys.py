"""Decoys: edits that are no defect, drawn at random onto a good photo."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from skimage import data

from mirage_ds.arrays import blur, displace, grey, rgb, side_of, smooth_noise, to_pixels
from mirage_ds.types import Mask, Pixels

SHEET = 256
"""Decoys are drawn on a clear square of this side, and then scaled."""
INKS = ("red", "red", "yellow", "lime", "blue", "orange", "magenta", "cyan", "green", "white", "black")
WORDS = ("DEFECT", "scratch", "Sample", "NG", "OK", "crack here", "Fig. 2", "LOT 4711", "REJECT", "50%", "A7")
# Photos that come with scikit-image, all CC0 or public domain, and the square around a thing in each.
THINGS = (
    ("astronaut", 130, 20, 190),
    ("astronaut", 275, 335, 175),
    ("astronaut", 345, 0, 165),
    ("camera", 140, 55, 200),
    ("chelsea", 100, 10, 285),
    ("coffee", 90, 5, 390),
    ("rocket", 175, 115, 300),
)


def _inks(rng: Generator) -> list[str]:
    """Two that differ."""
    if rng.random() < 0.35:
        return [f"#{rng.integers(2**24):06x}" for _ in range(2)]
    return list(dict.fromkeys(map(str, rng.permutation(INKS))))[:2]


def _write(pen: ImageDraw.ImageDraw, rng: Generator, ink: str, width: int, **style: object) -> None:
    word = str(rng.choice(WORDS))
    font = ImageFont.load_default(min(120, 100 * width / ImageFont.load_default(100).getlength(word)))
    pen.text((128, 128), word, ink, font, "mm", **style)  # type: ignore[arg-type]


def arrow(sheet: Image.Image, rng: Generator) -> Image.Image:
    pen, ink = ImageDraw.Draw(sheet), _inks(rng)[0]
    width, head = int(rng.integers(8, 36)), int(rng.integers(40, 80))
    pen.line((16, 128, 240 - head, 128), ink, width)
    if rng.random() < 0.6:
        pen.polygon((240, 128, 235 - head, 120 - head * 0.6, 235 - head, 136 + head * 0.6), ink)
    else:
        pen.line((16, 128, 230, 128), ink, width)
        pen.line((230 - head, 128 - head, 230, 128, 230 - head, 128 + head), ink, width, "curve")
    return sheet.rotate(rng.uniform(0, 360), Image.Resampling.BICUBIC)


def text(sheet: Image.Image, rng: Generator) -> Image.Image:
    pen, (ink, other) = ImageDraw.Draw(sheet), _inks(rng)
    if rng.random() < 0.25:
        pen.rectangle((0, 80, 255, 176), other)
    _write(pen, rng, ink, 236, stroke_width=int(rng.integers(0, 4)), stroke_fill=rng.choice([ink, other]))
    return sheet.rotate(float(rng.choice([0, 0, rng.uniform(-30, 30)])), Image.Resampling.BICUBIC)


def graphic(sheet: Image.Image, rng: Generator) -> Image.Image:
    """A ring, a frame, a cross, a star or a flat polygon."""
    pen, ink, width = ImageDraw.Draw(sheet), _inks(rng)[0], int(rng.integers(5, 24))
    margin = int(rng.integers(10, 60))
    match rng.integers(5):
        case 0:
            pen.ellipse((10, margin, 246, 256 - margin), outline=ink, width=width)
        case 1:
            pen.rectangle((10, margin, 246, 256 - margin), outline=ink, width=width)
        case 2:
            pen.line((30, 30, 226, 226), ink, 2 * width)
            pen.line((30, 226, 226, 30), ink, 2 * width)
        case 3:
            tips = np.tile([120, 50], 5) * np.exp(1j * np.pi * (np.arange(10) / 5 - 0.5))
            pen.polygon([(128 + tip.real, 128 + tip.imag) for tip in tips], ink)
        case _:
            pen.regular_polygon((128, 128, 120), int(rng.integers(3, 7)), fill=ink)
    return sheet


def sticker(sheet: Image.Image, rng: Generator) -> Image.Image:
    """A smiley, a barcode or a label."""
    pen, (ink, paper) = ImageDraw.Draw(sheet), _inks(rng)
    match rng.integers(3):
        case 0:
            pen.ellipse((10, 10, 246, 246), "gold", "black", 6)
            for x in (75, 155):
                pen.ellipse((x, 75, x + 26, 115), "black")
            pen.arc((60, 70, 196, 200), 20, 160, "black", 12)
        case 1:
            pen.rectangle((15, 65, 241, 191), "white")
            for x in range(30, 225, 10):
                pen.line((x, 78, x, 178), "black", int(rng.integers(2, 9)))
        case _:
            margin = int(rng.integers(25, 80))
            pen.rounded_rectangle((25, margin, 231, 256 - margin), int(rng.integers(5, 100)), paper, ink, 5)
            _write(pen, rng, ink, 160, stroke_width=1)
    return sheet.rotate(rng.uniform(-20, 20), Image.Resampling.BICUBIC)


@cache
def _thing(index: int) -> Pixels:
    name, x, y, side = THINGS[index]
    return np.asarray(getattr(data, name)()[y : y + side, x : x + side])


def thing(sheet: Image.Image, rng: Generator) -> Image.Image:
    """A cut-out from an unrelated photo."""
    return _cut_out(sheet, _thing(int(rng.integers(len(THINGS)))), rng)


def _cut_out(sheet: Image.Image, picture: Pixels, rng: Generator) -> Image.Image:
    outline = Image.new("L", sheet.size)
    ImageDraw.Draw(outline).rounded_rectangle((4, 4, 252, 252), int(rng.choice([0, 60, 124])), 255)
    sheet.paste(Image.fromarray(rgb(picture)).resize(sheet.size), mask=outline)
    return sheet


def code(sheet: Image.Image, rng: Generator) -> Image.Image:
    """A chequerboard, or the like of a QR code."""
    cells = int(rng.choice([4, 6, 21]))
    black = np.indices((cells, cells)).sum(axis=0) % 2 if cells < 21 else rng.integers(0, 2, (cells, cells))
    sheet.paste(Image.fromarray(black == 0).resize((200, 200), Image.Resampling.NEAREST), (28, 28))
    return sheet


def logo(sheet: Image.Image, rng: Generator) -> Image.Image:
    """scikit-image's own, a silhouette, a target or a punctuation mark."""
    pen, inks = ImageDraw.Draw(sheet), _inks(rng)
    match rng.integers(4):
        case 0:
            sheet.paste(Image.fromarray(data.logo()).resize(sheet.size))
        case 1:
            sheet.paste(inks[0], mask=Image.fromarray(~data.horse()).resize(sheet.size))
        case 2:
            for ring in range(4):
                pen.circle((128, 128), 118 - 28 * ring, inks[ring % 2])
        case _:
            pen.text((128, 128), str(rng.choice(list("?!@&"))), inks[0], ImageFont.load_default(220), "mm")
    return sheet


def other_thing(sheet: Image.Image, rng: Generator) -> Image.Image:
    """A motorcycle, its wheel, a coin or a page."""
    motorcycle = data.stereo_motorcycle()[0]
    cuts = motorcycle[60:460, 110:690], motorcycle[230:460, 470:700], data.coins()[155:220, 310:380]
    return _cut_out(sheet, (*cuts, data.page()[:150, :200])[rng.integers(4)], rng)


Drawing = Callable[[Image.Image, Generator], Image.Image]
PASTED: dict[str, Drawing] = {
    "arrows": arrow,
    "text": text,
    "graphics": graphic,
    "stickers": sticker,
    "objects": thing,
}
UNSEEN: dict[str, Drawing] = {"codes": code, "logos": logo, "other objects": other_thing}
"""The region rule's weights are fitted on the kinds above, and never on these."""


def _spot(photo: Pixels, rng: Generator) -> tuple[int, int]:
    """A row and a column, more often where there is detail, as there is on a product."""
    tones = grey(photo).astype(np.float32)
    odds = blur(np.abs(tones - blur(tones, 3)), 3).clip(0.05, 5).ravel().astype(float)
    return divmod(int(rng.choice(odds.size, p=odds / odds.sum())), photo.shape[1])


def pasted(photo: Pixels, draw: Drawing, rng: Generator) -> tuple[Pixels, Mask]:
    """The photo with a drawing of 12% to 40% of its side, and the drawing's mask."""
    height, width = photo.shape[:2]
    side = min(round(side_of(photo.shape) * np.exp(rng.uniform(np.log(0.12), np.log(0.4)))), height, width)
    sheet = draw(Image.new("RGBA", (SHEET, SHEET)), rng).resize((side, side), Image.Resampling.LANCZOS)
    top, left = np.clip(np.subtract(_spot(photo, rng), side // 2), 0, (height - side, width - side)).tolist()
    layer = Image.new("RGBA", (width, height))
    layer.paste(sheet, (left, top))
    image = np.asarray(Image.alpha_composite(Image.fromarray(photo).convert("RGBA"), layer).convert("RGB"))
    # A masker's outline is a little generous.
    mask = blur(np.asarray(layer, np.float32)[..., 3], rng.uniform(0.5, 2)) > 25
    return image if photo.ndim == 3 else grey(image), mask


def patch(photo: Pixels, rng: Generator) -> Mask:
    """An oval of 6% to 35% of the photo's side."""
    radius = side_of(photo.shape) * np.exp(rng.uniform(np.log(0.03), np.log(0.175)))
    axes = round(radius), max(2, round(radius * rng.uniform(0.4, 1)))
    mask = np.zeros(photo.shape[:2], np.uint8)
    cv2.ellipse(mask, _spot(photo, rng)[::-1], axes, rng.uniform(0, 180), 0, 360, 1, -1)
    return mask > 0


def retouched(photo: Pixels, mask: Mask, rng: Generator) -> Pixels:
    """Inside the mask, the same surface bent by a pixel or two, softer or sharper, and in another tone."""
    dx, dy = (rng.uniform(0.3, 1.5) * smooth_noise(photo.shape, 12, rng) for _ in range(2))
    moved = displace(photo, dx, dy).astype(np.float32)
    moved += rng.uniform(-1, 0.7) * (moved - blur(moved, 1))
    moved = moved * rng.uniform(0.93, 1.07) + rng.uniform(-4, 4)
    weight = (2 * blur(mask.astype(np.float32), 2) - 1).clip(0, 1)
    return to_pixels(photo + (weight if photo.ndim == 2 else weight[..., None]) * (moved - photo))
