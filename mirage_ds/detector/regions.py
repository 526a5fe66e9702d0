"""The places in a heatmap that raise the alarm."""

from dataclasses import dataclass

import cv2
import numpy as np

from mirage_ds.arrays import region
from mirage_ds.types import Box, Heatmap, Mask

SOFTNESS = 2.0
"""Heat this far above the threshold is 0.75 in the heatmap."""
_HALO = 0.35
"""A region reaches this far below the threshold, in the units of the score."""
_MOST = 100


@dataclass(frozen=True)
class Region:
    box: Box
    area: int
    """In pixels."""
    score: float
    """Its hottest point, on the scale of the photo's score, which the strongest region has."""
    cause: str
    """`surface`, `layout` or `colour`."""

    @property
    def size(self) -> int:
        return max(self.box[2:])


def outline(heatmap: Heatmap) -> tuple[Mask, list[tuple[Box, int, float]]]:
    """Where it is above the threshold or, if nowhere, its strongest spot. Then each piece, the hottest first.

    A piece is its box, its area and how far its peak is above the threshold.
    """
    signed = 2 * heatmap - 1
    excess = SOFTNESS * signed / np.maximum(1 - np.abs(signed), 1e-6)
    start = min(float(excess.max()), 0)
    _, labels, stats, _ = cv2.connectedComponentsWithStats((excess >= start - _HALO).view(np.uint8))
    marked, found = np.zeros(heatmap.shape, bool), []
    for label in np.unique(labels[excess >= start]):
        window = region(stats[label, :4])
        heat = np.where(labels[window] == label, excess[window], -np.inf)
        # A strong defect warms its surroundings, so it ends at half its height, from one unit below.
        own = heat >= (start - 1 + heat.max()) / 2
        marked[window] |= own
        x, y, width, height = cv2.boundingRect(own.view(np.uint8))
        box = int(stats[label, 0]) + x, int(stats[label, 1]) + y, width, height
        found.append((box, int(own.sum()), float(heat.max())))
    return marked, sorted(found, key=lambda piece: -piece[2])


def regions_of(heatmap: Heatmap, score: float, threshold: float, cause: str) -> tuple[Region, ...]:
    """Of a photo whose score is above the threshold: the hottest hundred, and the largest in any case."""
    pieces = outline(heatmap)[1]
    pieces[_MOST:] = sorted(pieces[_MOST:], key=lambda piece: max(piece[0][2:]))[-1:]
    scores = [score, *(min(score, threshold + excess) for _, _, excess in pieces[1:])]
    return tuple(Region(box, area, own, cause) for (box, area, _), own in zip(pieces, scores, strict=True))
