"""Find where an edit lies on its source, or say that it cannot be found."""

from collections.abc import Iterator
from functools import cache, partial

import cv2
import numpy as np

from mirage_ds.align.motion import Level, Motion, field, framing
from mirage_ds.arrays import Shape, displace, fitted, resize, shrink, side_of
from mirage_ds.types import Pixels, Reason, Rejected

CONVINCING = 0.6
"""An agreement that ends the search."""
ENOUGH = 0.35
"""Unrelated pictures seldom pass 0.1; a pair with a third of the picture changed, about 0.6."""
_ANGLES = (-6, -4, -2, 2, 4, 6)


def register(source: Pixels, edited: Pixels, stretch: float) -> Motion:
    """The motion between grey pictures of one size. The edit was widened by `stretch` to get that size."""
    # One slow reduction of the photo; the coarser levels are whole fractions of this one.
    finest = fitted(source.shape, min(448, side_of(source.shape)), 16)
    before, after = (resize(shrink(picture, 1792).astype(np.float32), finest) for picture in (source, edited))
    at = cache(partial(Level.at, before, after))

    def level(side: int) -> Level:
        return at(min(side, side_of(finest)))

    # The editor either stretched the picture to its own proportions, or cropped or padded it.
    shapes = [(1.0, 1.0)] + ([(stretch, 1.0), (1.0, 1 / stretch)] if abs(stretch - 1) > 0.02 else [])

    def fits(starts: list[Motion], *sides: int, turn: bool = False) -> list[Motion]:
        for side in sides:
            starts = _distinct([level(side).refine(motion, 6, turn=turn) for motion in starts])
        return starts

    def guesses() -> Iterator[list[Motion]]:
        yield fits([framing(), *_by_correlation(level(112), _zooms(shapes, 0.025, 7))], 112, 224)
        yield fits(_by_correlation(level(320), _zooms(shapes, 0.008, 7)), 320)
        yield fits(_by_keypoints(source, edited), 224)
        yield fits(_by_correlation(level(160), _zooms(shapes, 0.016, 14)), 160, 320)
        turns = [_turned(zoom, angle, finest) for zoom in _zooms(shapes, 0.03, 3) for angle in _ANGLES]
        found = fits(_by_correlation(level(112), turns), 112, 224, turn=True)
        yield [motion for motion in found if _holds_widely(level(112), motion)]

    best, agreement = framing(), -1.0
    for motions in guesses():
        best = _likeliest(level(320), [best, *motions])
        agreement = level(320).agreement(best)
        if agreement >= CONVINCING:
            break

    # A lone part that is bent looks turned, so there a turn must explain most of the mismatch.
    [turned] = fits([best], 112, 224, turn=True)
    left = 0.9 if _holds_widely(level(112), turned) else 0.4
    if 1 - level(320).agreement(turned) < left * (1 - agreement):
        best, agreement = turned, level(320).agreement(turned)
    best = level(448).refine(level(224).refine(best, 5, warp=True), 3, warp=True)

    judge = level(224)
    ours, theirs = (judge.cells(picture * picture) for picture in (judge.source, judge.moved(best)[0]))
    if np.mean((theirs > 0.4) & (ours < 0.15)) > 0.55:
        raise Rejected(Reason.UNALIGNED, "most of the edit shows things that the source does not")
    # An editor may invent a fine grain anew and keep only the shapes.
    if agreement >= ENOUGH or level(112).agreement(best) >= CONVINCING:
        return best
    if np.mean(ours > 0.4) < 0.01:
        return framing()  # A blank surface gives nothing to align, and nothing to misalign.
    raise Rejected(Reason.UNALIGNED, f"only {max(agreement, 0):.0%} of the source's detail is in the edit")


def _distinct(motions: list[Motion]) -> list[Motion]:
    return [a for i, a in enumerate(motions) if all(np.abs(a - b).max() > 0.003 for b in motions[:i])]


def _likeliest(level: Level, motions: list[Motion]) -> Motion:
    """The smallest of the motions that fit about as well as the best: a repeating texture has many."""
    misfits = np.array([1 - level.agreement(motion) for motion in motions])
    close = [motions[i] for i in np.flatnonzero(misfits <= 1.05 * misfits.min() + 0.002)]
    return min(close, key=lambda motion: float(np.square(motion).sum()))


def _holds_widely(level: Level, motion: Motion) -> bool:
    """Whether detail matches in more of the frame than one slender part covers."""
    likeness, detail = level.likeness(motion)
    return bool(np.mean((likeness > 0.6) & (detail > 0.1)) > 0.35)


def _zooms(shapes: list[tuple[float, float]], step: float, steps: int) -> list[Motion]:
    zooms = np.exp(step * np.arange(-steps, steps + 1))
    return [framing(wide * zoom, tall * zoom) for wide, tall in shapes for zoom in zooms]


def _turned(motion: Motion, degrees: float, shape: Shape) -> Motion:
    turned, slope = motion.copy(), np.tan(np.radians(degrees))
    turned[0, 1, 0], turned[1, 0, 1] = -slope * shape[0] / shape[1], slope * shape[1] / shape[0]
    return turned


def _by_correlation(level: Level, framings: list[Motion]) -> list[Motion]:
    """The best shifts at the best of many framings.

    Whitened correlation lets a texture's flaws outvote its period; plain correlation serves a flawless one.
    """
    height, width = level.source.shape
    window = np.outer(np.hanning(height + 2)[1:-1], np.hanning(width + 2)[1:-1]).astype(np.float32) ** 0.5
    reference = np.fft.rfft2(level.source * window).conj()
    shift_y, shift_x = np.meshgrid(np.fft.fftfreq(height), np.fft.fftfreq(width), indexing="ij")
    nearness = np.exp(-(shift_x**2 + shift_y**2) / 0.1)
    peaks: dict[bool, list[tuple[float, Motion]]] = {True: [], False: []}
    for motion in framings:
        moved = displace(level.edited, *field(motion, (height, width)))
        spectrum = np.fft.rfft2(moved * window) * reference
        power = np.abs(spectrum)
        for whitened, found in peaks.items():
            weighted = spectrum / (power + power.mean() + 1e-6) if whitened else spectrum
            match = np.fft.irfft2(weighted, (height, width)) * nearness
            at = np.unravel_index(match.argmax(), match.shape)
            x, y, shifted = shift_x[at], shift_y[at], motion.copy()
            shifted[:, 0, 0] = (x, y) + x * motion[:, 0, 1] + y * motion[:, 1, 0]
            found.append((match[at], shifted))
    return [motion for found in peaks.values() for _, motion in sorted(found, key=lambda peak: -peak[0])[:2]]


def _by_keypoints(source: Pixels, edited: Pixels) -> list[Motion]:
    """For a framing too far off for the search: a strong crop or a turn."""
    pictures = [shrink(picture, 448) for picture in (source, edited)]
    # The usual threshold finds nothing in a dark photo; the strongest 800 are kept anyway.
    (ours, our_looks), (theirs, their_looks) = (
        cv2.SIFT_create(800, contrastThreshold=0.004).detectAndCompute(picture, None) for picture in pictures
    )
    if min(len(ours), len(theirs)) < 12:
        return []
    pairs = cv2.BFMatcher().knnMatch(our_looks, their_looks, k=2)
    points = np.array(
        [(ours[a.queryIdx].pt, theirs[a.trainIdx].pt) for a, b in pairs if a.distance < 0.75 * b.distance]
    )
    if len(points) < 12:
        return []
    offsets = ((points + 0.5) / pictures[0].shape[::-1] - 0.5).astype(np.float32)
    matrix, inliers = cv2.estimateAffine2D(
        offsets[:, 0].copy(), offsets[:, 1].copy(), ransacReprojThreshold=0.006
    )
    if matrix is None or inliers.sum() < 12:
        return []
    motion = framing(matrix[0, 0], matrix[1, 1], *matrix[:, 2])
    motion[0, 1, 0], motion[1, 0, 1] = matrix[0, 1], matrix[1, 0]
    return [motion]
