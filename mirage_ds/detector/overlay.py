"""Showing where a photo is defective."""

import cv2
import numpy as np

from mirage_ds.arrays import resize, rgb, shrink, side_of
from mirage_ds.detector.regions import outline
from mirage_ds.types import Heatmap, Pixels

_RED = np.array([255, 40, 40], np.float32)
_LARGEST_SIDE = 2048


def overlay(photo: Pixels, heatmap: Heatmap) -> Pixels:
    """The photo, reduced if it is huge, with a faint tint on each region and a box that leaves it visible."""
    picture = rgb(shrink(photo, _LARGEST_SIDE)).copy()
    scale, line = picture.shape[1] / photo.shape[1], max(1, round(side_of(picture.shape) / 300))
    marked, pieces = outline(heatmap)
    hot = resize(marked.astype(np.uint8), picture.shape) > 0
    picture[hot] = 0.8 * picture[hot] + 0.2 * _RED
    for (x, y, width, height), _, _ in pieces:
        corners = np.array([[x, y], [x + width, y + height]]) * scale + 3 * line * np.array([[-1], [1]])
        first, last = corners.clip(0, np.array(picture.shape[1::-1]) - 1).astype(int).tolist()
        cv2.rectangle(picture, first, last, _RED.tolist(), line)
    return picture
