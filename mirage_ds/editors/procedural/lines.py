"""Defects made of lines."""

import numpy as np
from numpy.random import Generator

from mirage_ds.arrays import blur
from mirage_ds.editors.procedural import shapes
from mirage_ds.editors.procedural.canvas import Canvas, Unfit
from mirage_ds.editors.procedural.deposits import foreign_colour
from mirage_ds.editors.procedural.shapes import any_angle, either_way, heading, log_uniform, noise
from mirage_ds.morphology import depth_in


def scratch(canvas: Canvas, rng: Generator) -> None:
    """One groove or a few side by side, each with a lit wall and a shaded one."""
    angle = any_angle(rng)
    width = canvas.hair * log_uniform(rng, 0.9, 3)
    path = shapes.wander(rng, canvas.centre, angle, 2 * canvas.radius, 0.6, 0.03)
    path = shapes.through_centre(canvas, path)
    groove = shapes.stroke(canvas, path, shapes.taper(rng, path, width, 0.4))
    for _ in range(rng.choice([0, 0, 0, 1, 2, 4])):
        part = path[rng.integers(0, 9) : rng.integers(16, 26)]
        part = part + heading(angle + np.pi / 2) * rng.normal(0, 1.5 * width + 0.02 * canvas.radius)
        groove = np.maximum(groove, shapes.stroke(canvas, part, shapes.taper(rng, part, 0.7 * width)))
    groove *= canvas.product
    chatter = 0.25 * noise(canvas, rng, 0.4 * canvas.radius, 1) + 0.2 * noise(canvas, rng, 2 * width, 1)
    bite = groove * np.clip(0.8 + chatter, 0.35, 1)
    if rng.random() < (0.75 if canvas.mean(groove).mean() < 0.7 * canvas.white else 0.25):
        canvas.cover(bite * rng.uniform(0.35, 0.85), canvas.colour((canvas.white,) * 3))
    else:
        canvas.shade(-bite * rng.uniform(0.3, 0.65))
    canvas.shade(rng.uniform(0.1, 0.3) * canvas.slope(-blur(groove, 0.35 * width)) * canvas.product)


def streak(canvas: Canvas, rng: Generator) -> None:
    """A long, straight band along or across the grain, as a missing thread, a die or a roller leaves."""
    grain, order = shapes.grain_angle(canvas)
    angle = grain + np.pi / 2 * rng.integers(2) if rng.random() < 0.3 + 3 * order else any_angle(rng)
    along, across = canvas.axes(angle)
    half = canvas.hair * log_uniform(rng, 0.5, 3) * np.exp(0.2 * noise(canvas, rng, 0.5 * canvas.radius, 2))
    band = shapes.ramp(half - np.abs(across) * canvas.radius, 1.5) * np.clip(6 - 6 * np.abs(along), 0, 1)
    band *= canvas.product
    canvas.cover(band * rng.uniform(0, 0.8), canvas.mean(band))
    stitches = 1 + rng.uniform(0, 0.6) * noise(canvas, rng, 3 * canvas.hair, 1)
    canvas.shade(band * stitches * either_way(rng) * rng.uniform(0.2, 0.5))


def crack(canvas: Canvas, rng: Generator) -> None:
    """A gap that opens at an edge and runs out to nothing, uneven in width, with crumbled lips."""
    length, width = 1.9 * canvas.radius, canvas.hair * log_uniform(rng, 0.9, 2.6)
    grain, order = shapes.grain_angle(canvas)
    angle = canvas.outward + np.pi + rng.normal(0, 0.3) if canvas.at_rim else any_angle(rng)
    jag = log_uniform(rng, 0.05, 0.3)
    # A material with a grain splits along it, and nearly straight.
    if rng.random() < 1.5 * order and not (canvas.at_rim and abs(np.cos(grain - angle)) < 0.6):
        angle, jag = grain + np.pi * (np.cos(grain - angle) < 0) + rng.normal(0, 0.06), 0.4 * jag
    trunk = shapes.wander(rng, canvas.centre - 4 * heading(angle), angle, length, 3 * jag, jag)
    if not canvas.at_rim:
        trunk = shapes.through_centre(canvas, trunk)
    path = shapes.jagged(rng, trunk, 0.7 * jag)
    widths = shapes.taper(rng, path, width, 0.3) * np.exp(0.25 * rng.normal(size=len(path)))
    if canvas.at_rim:
        widths *= np.linspace(1.2, 0.5, len(path)) / np.sin(np.pi * np.linspace(0.03, 0.5, len(path))) ** 0.5
    gap = shapes.stroke(canvas, path, widths)
    for _ in range(rng.choice([0, 0, 0, 0, 1, 2])):
        turn = angle + either_way(rng) * rng.uniform(0.3, 0.7)
        branch = shapes.wander(
            rng, trunk[rng.integers(4, 16)], turn, length * rng.uniform(0.1, 0.3), 0.8, 0.4
        )
        gap = np.maximum(gap, shapes.stroke(canvas, branch, np.linspace(0.6 * width, 0.5, len(branch))))
    gap *= canvas.product
    crumbled = (
        blur(gap, 0.9 * width) * np.clip(1 + 0.6 * noise(canvas, rng, 3 * width, 2), 0, 2) * canvas.product
    )
    shadow = gap * np.clip(0.85 + 0.15 * noise(canvas, rng, 4 * width, 2), 0.4, 1)
    surface = canvas.mean(gap)
    canvas.shade(-np.minimum(shadow * rng.uniform(0.3, 0.75) + crumbled * rng.uniform(0.15, 0.4), 0.85))
    # On a black or glossy product a crack shows by its lips.
    lip = rng.uniform(0, 0.2) + 0.8 * (rng.random() < 0.2 or surface.mean() < 0.18 * canvas.white)
    canvas.shade(lip * np.maximum(canvas.slope(-blur(gap, 0.4 * width)), 0) * canvas.product)


def fibre(canvas: Canvas, rng: Generator) -> None:
    """A hair, thread or bit of wire that lies on the surface."""
    width = canvas.hair * log_uniform(rng, 0.9, 3.5)
    path = shapes.wander(
        rng, canvas.centre, any_angle(rng), 2 * canvas.radius, log_uniform(rng, 0.2, 5), 0.05
    )
    path = shapes.through_centre(canvas, path)
    strand = shapes.stroke(canvas, path, width * rng.uniform(0.75, 1.25, len(path)))
    canvas.cast_shadow(strand, 0.6 * width, rng.uniform(0.1, 0.4))
    shading = 1 + 0.25 * canvas.slope(blur(strand, 0.4 * width)) + 0.15 * noise(canvas, rng, 2 * width, 1)
    canvas.cover(strand * rng.uniform(0.75, 1), foreign_colour(canvas, rng, strand), shading)


def fray(canvas: Canvas, rng: Generator) -> None:
    """Bundles of the product's own strands are pushed over, each its own way, and lie across the rest."""
    angle = canvas.outward + rng.normal(0, 0.4)
    along, across = canvas.axes(angle)
    region = ((along + 0.3) / 0.5) ** 2 + (across / rng.uniform(0.55, 0.9)) ** 2 < 1
    # Strands grow where the surface shows some.
    roots = np.cumsum(
        region
        * np.minimum(depth_in(canvas.product > 0.5) / (4 * canvas.hair), 1) ** 4
        * (canvas.detail + 0.5),
        dtype=np.float64,
    )
    if not roots[-1]:
        raise Unfit
    length = min(0.7 * canvas.radius, canvas.hair * rng.uniform(10, 20))
    count = int(np.clip(rng.uniform(3, 6) * np.sum(region * canvas.product) / length**2, 3, 40))
    bundles = np.c_[np.divmod(np.searchsorted(roots, rng.random(count) * roots[-1]), canvas.shape[1])[::-1]]
    layer = np.zeros((*canvas.shape, 4), np.uint8)
    for root in bundles[np.argsort(-along[bundles[:, 1], bundles[:, 0]])]:
        lean = angle + 0.9 * across[root[1], root[0]] + rng.normal(0, 0.35)
        _bundle(canvas, rng, layer, root, lean, length * rng.uniform(0.6, 1.2))
    strands = layer.astype(np.float32)
    alpha = strands[..., 3] / 255
    canvas.cast_shadow(alpha, canvas.hair, 0.25)
    canvas.cover(alpha * rng.uniform(0.65, 0.95), strands[..., :3] / np.maximum(alpha, 0.02)[..., None])


def _bundle(
    canvas: Canvas, rng: Generator, layer: np.ndarray, root: np.ndarray, lean: float, length: float
) -> None:
    count = int(rng.integers(5, 13))
    starts = np.clip(root + rng.normal(0, 0.17 * length, (count, 2)), 0, np.array(canvas.shape[::-1]) - 1)
    ends = starts + heading(lean + rng.normal(0, 0.22, count)) * length * rng.uniform(0.5, 1.2, (count, 1))
    middles = (starts + ends) / 2 + rng.normal(0, 0.04 * length, (count, 2))
    x, y = starts.astype(int).T
    own = np.where(canvas.product[y, x, None] > 0.5, canvas.photo[y, x], canvas.photo[root[1], root[0]])
    colours = np.clip(own * rng.lognormal(0, 0.17, (count, 1)), 0, 255)
    for path, colour in zip(np.stack([starts, middles, ends], axis=1), colours.tolist(), strict=True):
        shapes.draw_line(layer, path, (*colour, 255), 0.6 * canvas.hair)
