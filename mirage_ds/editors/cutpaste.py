"""CutPaste (Li et al., 2021): a rectangle of the photo, colour-jittered and pasted elsewhere."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance

from mirage_ds.editors.baseline import Baseline
from mirage_ds.types import Defect, Mask, Pixels

_JITTER = 0.1


class CutPaste(Baseline):
    name = "cutpaste"
    defects = (
        Defect(name="patch", description="A rectangle of the photo is pasted at another place."),
        Defect(name="scar", description="A thin, turned strip of the photo is pasted at another place."),
    )

    def region(self, height: int, width: int, defect: Defect, rng: Generator) -> Mask:
        side = np.sqrt(height * width)
        if defect.name == "scar":  # The paper gives its size in pixels of a 256 px picture.
            size, angle = rng.uniform([2, 10], [16, 25]) * side / 256, rng.uniform(-45, 45)
        else:
            aspect = rng.uniform(0.3, 1) if rng.random() < 0.5 else rng.uniform(1, 3.3)
            size, angle = side * np.sqrt(rng.uniform(0.02, 0.15) * np.array([aspect, 1 / aspect])), 0.0
        size = np.clip(size, 1, [width, height])
        centre = rng.uniform(size / 2, [width, height] - size / 2)
        corners = cv2.boxPoints((tuple(centre - 0.5), tuple(size - 1), angle))
        return (
            cv2.fillConvexPoly(np.zeros((height, width), np.uint8), corners.round().astype(np.int32), 1) > 0
        )

    def fill(self, source: Pixels, mask: Mask, rng: Generator) -> Pixels:
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        top, left = rng.integers([mask.shape[0] - height + 1, mask.shape[1] - width + 1])
        patch = _jitter(Image.fromarray(source[top : top + height, left : left + width]), rng)
        return np.asarray(patch)[mask[y : y + height, x : x + width]]


def _jitter(patch: Image.Image, rng: Generator) -> Image.Image:
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        patch = enhancer(patch).enhance(1 + rng.uniform(-_JITTER, _JITTER))
    if patch.mode == "L":
        return patch
    hue, saturation, value = patch.convert("HSV").split()
    shift = round(256 * rng.uniform(-_JITTER, _JITTER))
    return Image.merge("HSV", (hue.point(lambda h: (h + shift) % 256), saturation, value)).convert("RGB")
