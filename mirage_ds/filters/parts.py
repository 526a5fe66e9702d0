"""The separate parts of a mask, and a close-up of each before and after the edit."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mirage_ds.arrays import paste, region, side_of, to_pixels
from mirage_ds.types import Box, Mask, Pixels

NEAR = 0.03
"""Fragments that lie closer together than this share of the photo's side are one part."""
MOST_PARTS = 8
CONTEXT = 1.5
"""A close-up is this many times as wide as its part."""
NARROWEST = 64
MOST_GAIN = 3
FRINGE = 9


@dataclass(frozen=True)
class CloseUp:
    before: Pixels
    after: Pixels
    """Differs from `before` only inside `mask`, so that no other part is judged with this one."""
    mask: Mask


def number_parts(source: Pixels, image: Pixels, mask: Mask) -> NDArray[np.int32]:
    """Each pixel's part: 1 for the one that changed most, 2 for the next, and 0 outside the mask."""
    reach = np.ones((max(3, round(NEAR * side_of(mask.shape))),) * 2, np.uint8)
    count, parts = cv2.connectedComponents(cv2.dilate(mask.astype(np.uint8), reach))
    change = np.abs(source[mask].astype(np.int16) - image[mask]).reshape(np.count_nonzero(mask), -1)
    totals = np.bincount(parts[mask], change.sum(axis=1), count)[1:]
    ranks = np.concatenate([[0], np.argsort(np.argsort(-totals, kind="stable")) + 1])
    return np.asarray(ranks.astype(np.int32)[parts] * mask)


def close_ups(source: Pixels, image: Pixels, mask: Mask) -> list[CloseUp]:
    """Of the parts in the order of their numbers, and of no more than `MOST_PARTS`."""
    parts, found = number_parts(source, image, mask), []
    for number in range(1, min(int(parts.max()), MOST_PARTS) + 1):
        part = parts == number
        window = region(_window(part))
        found.append(
            CloseUp(source[window], paste(source[window], image[window], part[window]), part[window])
        )
    return found


def only_parts(source: Pixels, image: Pixels, mask: Mask, wanted: Sequence[bool]) -> Mask:
    """`wanted` has one entry for each close-up. A part that got none is left out."""
    return np.isin(number_parts(source, image, mask), np.flatnonzero(wanted) + 1)


def without_other_parts(source: Pixels, image: Pixels, found: Mask, kept: Mask) -> Pixels:
    """The image, with the source in and just around each part of `found` that `kept` does not touch."""
    parts = number_parts(source, image, found)
    others = found & ~np.isin(parts, parts[kept])
    return paste(image, source, (cv2.dilate(others.view(np.uint8), np.ones((FRINGE, FRINGE))) > 0) & ~kept)


def brightened(view: CloseUp) -> tuple[Pixels, Pixels]:
    """Before and after with one gain, since the model sees little in a dark picture."""
    brightest = max(np.quantile(picture, 0.995) for picture in (view.before, view.after))
    gain = np.float32(np.clip(220 / max(brightest, 1), 1, MOST_GAIN))
    return to_pixels(view.before * gain), to_pixels(view.after * gain)


def _window(part: Mask) -> Box:
    """A square around the part, as far as the photo allows."""
    x, y, width, height = cv2.boundingRect(part.view(np.uint8))
    side = max(round(CONTEXT * max(width, height)), NARROWEST)
    down, across = (min(side, length) for length in part.shape)
    left = min(max(x + (width - across) // 2, 0), part.shape[1] - across)
    top = min(max(y + (height - down) // 2, 0), part.shape[0] - down)
    return left, top, across, down
