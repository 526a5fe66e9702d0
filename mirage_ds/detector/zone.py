"""`train --zone`: the part of the frame that is inspected. The model sees the rest as black."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from mirage_ds.arrays import resize
from mirage_ds.detector.choosing import Choice
from mirage_ds.detector.rows import read_pictures
from mirage_ds.editors.product.finder import learn_product
from mirage_ds.editors.product.network import SIDE, square
from mirage_ds.errors import MirageError
from mirage_ds.morphology import grown
from mirage_ds.sources.images import read_image, read_mask
from mirage_ds.types import Mask, Pixels

Zone = Mask | Literal["product"]
_MARGIN = 0.04
"""Of the frame, around the product."""


def read_zone(zone: str | Path) -> Zone:
    """A file that is called `product` is `./product`."""
    if zone == "product":
        return "product"
    if not (mask := read_mask(Path(zone).expanduser())).any():
        raise MirageError(f"--zone {zone} is empty. Paint white what is to be inspected.")
    return mask


def inside(zone: Zone, choice: Choice) -> Mask:
    """At the model's size: the pixels that owe nothing to what lies outside."""
    size = tuple(choice.framing.size)
    if isinstance(zone, str):
        zone = _swept([square(read_image(image)) for _, (image,) in read_pictures(choice.bank, "image")])
    elif abs(np.log(zone.shape[1] / zone.shape[0] * choice.shape[0] / choice.shape[1])) > 0.03:
        raise MirageError(
            f"--zone is {zone.shape[1]} x {zone.shape[0]} px, but the photos are {choice.shape[1]} x "
            f"{choice.shape[0]}. Draw it on one of them, and choose its category with --category."
        )
    found = ~grown(resize(zone.view(np.uint8) * 255, size) < 255, 1)
    if not found.any():
        raise MirageError("--zone is only a few pixels wide at the model's size. Draw it wider.")
    return found


def _swept(photos: Sequence[Pixels]) -> Mask:
    """All that the product covers in any of the photos, without gaps."""
    finder = learn_product(photos)
    covered = grown(np.any([finder.find(photo) for photo in photos], axis=0), _MARGIN * SIDE).view(np.uint8)
    return np.asarray(cv2.fillConvexPoly(covered, cv2.convexHull(cv2.findNonZero(covered)), 1) > 0)
