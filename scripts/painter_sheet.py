"""Draw docs/images/painter.jpg: each kind of defect on a plate cut from scikit-image's CC0 pictures."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw
from skimage import data

from mirage_ds.editors.painter import Limits
from mirage_ds.editors.procedural import Procedural

SIDE = 256


def plate() -> np.ndarray:
    """A stone disc with a raised rim, on a dark background."""
    y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    distance = np.hypot(x, y)
    stone = 140 + 0.2 * cv2.resize(data.gravel(), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    light = (
        1 - 0.08 * (x + y) + 0.2 * np.sin(40 * (distance - 0.7)) * np.exp(-(((distance - 0.7) / 0.07) ** 2))
    )
    inside = np.clip((0.88 - distance) * SIDE / 3, 0, 1)[..., None]
    picture = (stone * light)[..., None] * [0.95, 0.92, 0.85] * inside + np.array([28, 30, 36]) * (1 - inside)
    return np.clip(picture, 0, 255).astype(np.uint8)


if __name__ == "__main__":
    photo, painter = plate(), Procedural()
    brush = painter.study([photo])
    sheet = Image.new("RGB", (4 * SIDE, 4 * SIDE))
    for index, defect in enumerate(painter.defects):
        painting = brush.paint(photo, defect, Limits(min_area=0.012), np.random.default_rng(index))
        tile = Image.fromarray(painting.image)
        ImageDraw.Draw(tile).text((6, 4), defect.name, font_size=14)
        sheet.paste(tile, (index % 4 * SIDE, index // 4 * SIDE))
    sheet.save(Path(__file__).parents[1] / "docs" / "images" / "painter.jpg", quality=80)
