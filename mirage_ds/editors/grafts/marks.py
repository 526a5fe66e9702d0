"""The separate marks of a real defect photo, each cut out with its surroundings."""

from dataclasses import dataclass

import cv2
import numpy as np

from mirage_ds.align.template import placed, points_in, stretched
from mirage_ds.arrays import Floats, at_most, blur, glance, grey, side_of
from mirage_ds.editors.grafts.outline import signed_depth
from mirage_ds.editors.grafts.tones import colour_of
from mirage_ds.types import Mask, Pixels

_MOST_MARKS = 8
_SURVEY_SIDE = 640


@dataclass(frozen=True)
class Mark:
    """The pictures are crops of the real photo. A mark's own coordinates are pixels from its centre."""

    pixels: Pixels
    depth: Floats
    """Pixels from the mask's outline: positive inside it, negative outside."""
    sound: Mask
    """Free of this and of every other mark."""
    in_crop: Floats
    in_photo: Floats
    """The placements of its coordinates in the crop and in the whole photo."""
    area: int
    reach: float
    """The width of the ring around it that tells what kind of place it lies in."""
    inside: Floats
    """Some of its points."""
    part_centre: Floats
    """The centre of the part that it lies on."""
    colour: Floats
    """Of the sound product around it."""
    is_box: bool
    is_whole_part: bool
    grain: complex
    """The direction of the fine texture around it as a doubled angle, with a length from 0 (none) to 1."""


def marks_of(photo: Pixels, mask: Mask, product: Mask) -> list[Mark]:
    """The largest first. Regions that lie close together make one mark."""
    small = glance(mask, at_most(mask.shape, _SURVEY_SIDE)) > 0
    gap = 2 * round(0.01 * side_of(small.shape)) + 1
    count, groups = cv2.connectedComponents(cv2.dilate(small.view(np.uint8), np.ones((gap, gap), np.uint8)))
    areas = np.bincount(groups[small], minlength=count)
    kept = [group for group in np.argsort(-areas)[:_MOST_MARKS] if areas[group] > 0.03 * areas.max()]
    masks = [mask & (cv2.resize((groups == g).view(np.uint8), mask.shape[::-1]) > 0) for g in kept] or [mask]
    return [_cut(photo, own, mask, product) for own in masks if own.any()]


def _cut(photo: Pixels, own: Mask, every: Mask, product: Mask) -> Mark:
    side, area = side_of(own.shape), int(np.count_nonzero(own))
    reach = max(float(np.clip(0.35 * np.sqrt(area), 0.014 * side, 0.04 * side)), 3.0)
    x, y, width, height = cv2.boundingRect(own.view(np.uint8))
    part_centre, is_whole_part = _part_under(own, product)
    margin = round(0.3 * max(width, height) + reach if is_whole_part else 2 * reach)
    left, top = max(x - margin, 0), max(y - margin, 0)
    window = np.s_[top : y + height + margin, left : x + width + margin]
    mask, sound = own[window].copy(), ~every[window]
    centre = np.array([x + (width - 1) / 2, y + (height - 1) / 2], np.float32)
    box = cv2.minAreaRect(cv2.findNonZero(mask.view(np.uint8)))[1]
    return Mark(
        pixels=photo[window].copy(),
        depth=signed_depth(mask),
        sound=sound,
        in_crop=placed(*(centre - (left, top))),
        in_photo=placed(*centre),
        area=area,
        reach=reach,
        inside=points_in(mask, 48) - (centre - (left, top)),
        part_centre=part_centre - centre,
        colour=colour_of(photo, product & ~every),
        is_box=min(box) > 8 and area > 0.96 * (box[0] + 1) * (box[1] + 1),
        is_whole_part=is_whole_part,
        grain=_grain(photo[window], sound),
    )


def _part_under(mask: Mask, product: Mask) -> tuple[Floats, bool]:
    """The centre of the part that a mark lies on, and whether the mark says that all of it is wrong."""
    small = at_most(mask.shape, _SURVEY_SIDE / 2)
    own = glance(mask, small) > 0
    found = (glance(product, small) > 0.5) | own
    _, labels, _, centres = cv2.connectedComponentsWithStats(found.view(np.uint8))
    label = np.bincount(labels[own], minlength=1).argmax()
    part, hull = labels == label, np.zeros(small, np.uint8)
    if own.any():
        cv2.fillConvexPoly(hull, cv2.convexHull(cv2.findNonZero(own.view(np.uint8))), 1)
    is_whole = part.mean() < 0.8 and own[part].mean() > 0.45 and hull[part].mean() > 0.7
    return (stretched(small, mask.shape) @ [*centres[label], 1])[:2], bool(is_whole)


def _grain(pixels: Pixels, where: Mask) -> complex:
    smooth = blur(grey(pixels).astype(np.float32), 0.8)
    slopes = (cv2.Scharr(smooth, -1, 1, 0) + 1j * cv2.Scharr(smooth, -1, 0, 1))[where]
    # Each pixel has about one vote, so that a strong edge does not outweigh the grain.
    return complex(np.sum(slopes**2 / (np.abs(slopes) ** 2 + 100)) / max(slopes.size, 1))
