"""Draw docs/images/painter.jpg: each kind of defect on a wheel cut from scikit-image's CC0 pictures."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw
from skimage import data

from mirage_ds.editors.painter import Limits
from mirage_ds.editors.procedural import Procedural

SIDE, COLUMNS = 256, 7


def wheel(seed: int) -> np.ndarray:
    """A toothed stone wheel with a raised rim and a badge, on a dark background."""
    y, x = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    distance, angle = np.hypot(x, y), np.arctan2(y, x)
    stone = 130 + 0.15 * cv2.resize(
        np.roll(data.gravel(), 40 * seed, 0), (SIDE, SIDE), interpolation=cv2.INTER_AREA
    )
    rim = np.sin(40 * (distance - 0.6)) * np.exp(-(((distance - 0.6) / 0.07) ** 2))
    light = 1 - 0.08 * (x + y) + 0.2 * rim
    edge = 0.83 + 0.1 * np.tanh(4 * np.sin(9 * angle) - 1.5)
    inside = cv2.GaussianBlur((distance < edge).astype(float), (0, 0), 0.7)[..., None]
    picture = (stone * light)[..., None] * [0.95, 0.92, 0.85] * inside + np.array([28, 30, 36]) * (1 - inside)
    photo = np.clip(picture, 0, 255).astype(np.uint8)
    cv2.rectangle(photo, (98, 88), (158, 116), (40, 70, 160), -1)
    cv2.putText(photo, "K60", (106, 110), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (240, 240, 240), 2, cv2.LINE_AA)
    cv2.circle(photo, (128, 156), 17, (190, 60, 40), -1, cv2.LINE_AA)
    return photo


if __name__ == "__main__":
    photos, painter = [wheel(seed) for seed in range(8)], Procedural()
    brush, tiles = painter.study(photos), {"good": photos[0]}
    for index, defect in enumerate(brush.suited(painter.defects)):
        limits, rng = Limits(min_area=0.008), np.random.default_rng(index)
        tiles[defect.name] = brush.paint(photos[0], defect, limits, rng).image
    sheet = Image.new("RGB", (COLUMNS * SIDE, -(-len(tiles) // COLUMNS) * SIDE))
    for index, (name, picture) in enumerate(tiles.items()):
        tile = Image.fromarray(picture)
        ImageDraw.Draw(tile).text((6, 4), name, font_size=14)
        sheet.paste(tile, (index % COLUMNS * SIDE, index // COLUMNS * SIDE))
    sheet.save(Path(__file__).parents[1] / "docs" / "images" / "painter.jpg", quality=80)
