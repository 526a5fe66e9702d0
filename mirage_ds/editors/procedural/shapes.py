"""Random outlines, paths and textures on a canvas."""

from statistics import fmean

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.arrays import blur
from mirage_ds.editors.procedural.canvas import Canvas, Field

Path = np.ndarray
"""Points as rows of x, y."""
_SUBPIXEL_BITS = 4


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def any_angle(rng: Generator) -> float:
    return rng.uniform(0, 2 * np.pi)


def either_way(rng: Generator) -> int:
    return 1 - 2 * int(rng.integers(2))


def heading(angle: float | np.ndarray) -> np.ndarray:
    return np.array([np.cos(angle), np.sin(angle)]).T


def ramp(values: Field, width: float) -> Field:
    """0 below zero and 1 above, over a transition of `width`."""
    return np.clip(values / float(width) + 0.5, 0, 1)


def noise(canvas: Canvas, rng: Generator, scale: float, octaves: int = 3) -> Field:
    """Fractal noise of about unit variance whose largest features are `scale` pixels wide."""
    height, width = canvas.shape
    total = np.zeros(canvas.shape, np.float32)
    for octave in range(octaves):
        cell = max(scale / 2.2**octave, 1.2)
        grid = rng.standard_normal((int(height / cell) + 2, int(width / cell) + 2), np.float32)
        total += cv2.resize(0.55**octave * grid, (width, height), interpolation=cv2.INTER_CUBIC)
    return total


def streaks(canvas: Canvas, rng: Generator, angle: float, length: float, width: float) -> Field:
    """Noise drawn out along `angle`."""
    rows = np.array([heading(angle) / length, heading(angle + np.pi / 2) / max(width, 1.0)])
    return 1.4 * cv2.warpAffine(
        rng.standard_normal((64, 64), np.float32),
        np.column_stack([rows, [0, 0]]),
        canvas.shape[::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_WRAP,
    )


def blob(canvas: Canvas, rng: Generator, rough: float, stretch: float, angle: float | None = None) -> Field:
    """About 1 at the centre, 0 on a ragged outline, negative outside."""
    along, across = canvas.axes(any_angle(rng) if angle is None else angle)
    distance = cv2.magnitude(along, across * stretch)
    depth = 1 - distance * (1 + rough) + rough * noise(canvas, rng, 0.7 * canvas.radius / stretch**0.5, 4)
    return np.minimum(depth, 4 * (1.15 - distance))


def polygon(canvas: Canvas, corners: Path) -> Field:
    filled = np.zeros(canvas.shape, np.uint8)
    cv2.fillPoly(filled, [_fixed(corners)], 255, cv2.LINE_AA, _SUBPIXEL_BITS)
    return filled.astype(np.float32) / 255


def shard(rng: Generator, centre: np.ndarray, radius: float) -> Path:
    """The corners of an angular fragment."""
    count = int(rng.integers(4, 10))
    angles = (np.arange(count) + rng.uniform(-0.4, 0.4, count)) * 2 * np.pi / count
    corners = heading(angles) * rng.uniform(0.6, 1, (count, 1)) * [1, rng.uniform(0.45, 1)]
    turn = any_angle(rng)
    return centre + radius * corners @ np.array([heading(turn), heading(turn + np.pi / 2)])


def wander(rng: Generator, start: np.ndarray, angle: float, length: float, curl: float, jag: float) -> Path:
    """A path that bends by about `curl` radians in all, and by `jag` from one step to the next."""
    steps = 24
    bend = np.cumsum(rng.normal(size=steps) * 0.7 + rng.normal()) / steps
    angles = angle + curl * (bend - bend.mean()) + jag * rng.normal(size=steps)
    return start + np.vstack([[0, 0], np.cumsum(heading(angles), axis=0) * length / steps])


def jagged(rng: Generator, path: Path, roughness: float) -> Path:
    """The path with four times the points, which zigzag about it by `roughness` of a step."""
    for _ in range(2):
        steps = np.diff(path, axis=0)
        middles = path[:-1] + steps / 2 + steps[:, ::-1] * [1, -1] * rng.normal(0, roughness, (len(steps), 1))
        path = np.insert(path, np.arange(1, len(path)), middles, axis=0)
    return path


def through_centre(canvas: Canvas, path: Path) -> Path:
    return path - path[len(path) // 2] + canvas.centre


def taper(rng: Generator, path: Path, width: float, unevenness: float = 0.25) -> np.ndarray:
    """A width for each point that swells in the middle."""
    position = np.linspace(0.03, 0.97, len(path))
    swell = np.interp(position, np.linspace(0, 1, 8), np.exp(unevenness * rng.normal(size=8)))
    return width * np.sin(np.pi * position) ** 0.5 * swell


def ribbon(canvas: Canvas, path: Path, widths: np.ndarray) -> Field:
    """The area that a path of changing width covers."""
    tangent = np.gradient(path, axis=0)
    normal = tangent[:, ::-1] * [1, -1] / (np.hypot(*tangent.T)[:, None] + 1e-9)
    # An anti-aliased polygon grows by about a pixel.
    offset = normal * np.maximum(widths - 1, 0)[:, None] / 2
    return polygon(canvas, np.vstack([path + offset, (path - offset)[::-1]]))


def stroke(canvas: Canvas, path: Path, widths: np.ndarray) -> Field:
    """Like a ribbon, but where it is narrower than a pixel it grows faint instead."""
    depth = np.zeros(canvas.shape, np.uint8)
    points, each = _fixed(path), widths.tolist()
    for start in range(0, len(path) - 1, 3):
        width = fmean(each[start : start + 4])
        _draw(depth, points[start : start + 4], (255 * min(width / 1.5, 1),), width + 2)
    return ribbon(canvas, path, widths) * depth / np.float32(255)


def grain_angle(canvas: Canvas) -> tuple[float, float]:
    """The direction of the surface's own lines, and how well they agree on it, from 0 to 1."""
    grey = canvas.photo[..., 1].copy()
    slope = (cv2.Sobel(grey, -1, 1, 0) + 1j * cv2.Sobel(grey, -1, 0, 1))[::2, ::2] ** 2
    total = complex(np.sum(slope / (np.sqrt(np.abs(slope)) + 1)))
    return float(np.angle(total) + np.pi) / 2, abs(total) / (float(np.sqrt(np.abs(slope)).sum()) + 1)


def draw_line(layer: np.ndarray, path: Path, value: tuple[float, ...], width: float) -> None:
    _draw(layer, _fixed(path), value, width)


def _draw(layer: np.ndarray, points: np.ndarray, value: tuple[float, ...], width: float) -> None:
    cv2.polylines(layer, [points], False, value, max(1, round(width)), cv2.LINE_AA, _SUBPIXEL_BITS)


def along_edges(canvas: Canvas, rng: Generator) -> Path:
    """A path through the centre that follows the product's own rims, ribs or grain."""
    grey = blur(canvas.photo[..., 1].copy(), 1.0)
    dx, dy = cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)
    cos2, sin2 = (blur(term, max(2, 0.08 * canvas.radius)) for term in (dx * dx - dy * dy, 2 * dx * dy))

    def tangent(point: np.ndarray) -> np.ndarray:
        x, y = (min(max(int(v), 0), side - 1) for v, side in zip(point, canvas.shape[::-1], strict=True))
        return heading(0.5 * np.arctan2(sin2[y, x], cos2[y, x]) + np.pi / 2 + rng.normal(0, 0.05))

    halves = []
    first = tangent(canvas.centre)
    for direction in (first, -first):
        points = [canvas.centre]
        for _ in range(12):
            ahead = tangent(points[-1] + direction * canvas.radius / 24)
            agreement = float(ahead @ direction)
            if abs(agreement) > 0.75:  # It runs straight over a crossing edge.
                direction = ahead * np.sign(agreement)
            points.append(points[-1] + direction * canvas.radius / 12)
        halves.append(points)
    return np.array(halves[0][::-1] + halves[1][1:])


def roughen(canvas: Canvas, rng: Generator, alpha: Field, scale: float) -> Field:
    """The same shape with an outline that is ragged by about `scale` pixels."""
    soft = blur(alpha, scale)
    return ramp(soft - 0.5 + 0.13 * noise(canvas, rng, 3 * scale), 0.4 / max(scale, 1)) * (soft > 0.03)


def dome(alpha: Field) -> Field:
    """A rounded height from 0 at a shape's outline to 1 at its thickest."""
    inside = cv2.distanceTransform((alpha > 0.5).astype(np.uint8), cv2.DIST_L2, 3)
    thickest = float(np.clip(inside.max(), 1, max(alpha.shape)))
    return blur(np.sqrt(np.minimum(inside, thickest) / thickest), 0.5 + 0.12 * thickest)


def _fixed(points: Path) -> np.ndarray:
    return np.round(points * 2**_SUBPIXEL_BITS).astype(np.int32, order="C")
