"""Defects made of lines."""

import numpy as np
from numpy.random import Generator

from mirage_ds.editors.procedural import shapes
from mirage_ds.editors.procedural.canvas import Canvas, blur
from mirage_ds.editors.procedural.deposits import foreign_colour
from mirage_ds.editors.procedural.shapes import any_angle, heading, log_uniform, noise


def scratch(canvas: Canvas, rng: Generator) -> None:
    """One groove or a few side by side, each with a lit wall and a shaded one."""
    angle = any_angle(rng)
    width = canvas.hair * log_uniform(rng, 0.8, 3)
    path = shapes.wander(rng, canvas.centre, angle, 2 * canvas.radius, 0.6, 0.02)
    path = shapes.through_centre(canvas, path)
    groove = shapes.ribbon(canvas, path, shapes.taper(rng, path, width))
    for _ in range(rng.choice([0, 0, 1, 2, 4])):
        part = path[rng.integers(0, 9) : rng.integers(16, 26)]
        part = part + heading(angle + np.pi / 2) * rng.normal(0, 2 * width + 0.04 * canvas.radius)
        groove = np.maximum(groove, shapes.ribbon(canvas, part, shapes.taper(rng, part, 0.7 * width)))
    groove *= canvas.product
    bite = groove * np.clip(0.85 + 0.2 * noise(canvas, rng, 4 * width, 2), 0.3, 1)
    if rng.random() < (0.8 if canvas.mean(groove).mean() < 0.7 * canvas.white else 0.15):
        canvas.cover(bite * rng.uniform(0.25, 0.8), canvas.colour((canvas.white,) * 3))
    else:
        canvas.shade(-bite * rng.uniform(0.3, 0.65))
    canvas.shade(rng.uniform(0.15, 0.4) * canvas.slope(-blur(groove, 0.35 * width)))


def crack(canvas: Canvas, rng: Generator) -> None:
    """A jagged dark gap that forks, with one lip catching the light."""
    angle = canvas.outward + rng.normal(0, 0.6)
    width = canvas.hair * log_uniform(rng, 0.9, 3)
    jag = rng.uniform(0.15, 0.5)
    trunk = shapes.through_centre(canvas, shapes.wander(rng, canvas.centre, angle, 2 * canvas.radius, 1, jag))
    gap = shapes.ribbon(canvas, trunk, shapes.taper(rng, trunk, width, 0.35))
    for _ in range(rng.integers(0, 4)):
        turn = rng.choice([-1, 1]) * rng.uniform(0.4, 1.1) + np.pi * rng.integers(2)
        length = canvas.radius * rng.uniform(0.25, 0.7)
        branch = shapes.wander(rng, trunk[rng.integers(6, 19)], angle + turn, length, 1, jag)
        gap = np.maximum(gap, shapes.ribbon(canvas, branch, np.linspace(0.7 * width, 0.3, len(branch))))
    gap *= canvas.product
    # On a black product a crack shows by its lips alone.
    lip = rng.uniform(0.1, 0.4) + 0.7 * (canvas.mean(gap).mean() < 0.18 * canvas.white)
    canvas.shade(-gap * rng.uniform(0.5, 0.9))
    canvas.shade(lip * np.maximum(canvas.slope(-blur(gap, 0.4 * width)), 0) * canvas.product)


def fibre(canvas: Canvas, rng: Generator) -> None:
    """A hair, thread or bit of wire that lies on the surface."""
    width = canvas.hair * log_uniform(rng, 0.9, 3.5)
    path = shapes.wander(
        rng, canvas.centre, any_angle(rng), 2 * canvas.radius, log_uniform(rng, 0.3, 5), 0.04
    )
    path = shapes.through_centre(canvas, path)
    strand = shapes.ribbon(canvas, path, width * rng.uniform(0.85, 1.15, len(path)))
    canvas.cast_shadow(strand, 0.6 * width, rng.uniform(0.1, 0.4))
    shading = 1 + 0.25 * canvas.slope(blur(strand, 0.4 * width)) + 0.1 * noise(canvas, rng, 2 * width, 1)
    canvas.cover(strand * rng.uniform(0.75, 1), foreign_colour(canvas, rng, strand), shading)


def fray(canvas: Canvas, rng: Generator) -> None:
    """The product's own material, torn into strands that splay out."""
    angle = canvas.outward + rng.normal(0, 0.5)
    spread = log_uniform(rng, 0.4, 2)
    along, across = canvas.axes(angle)
    width_of_root = rng.uniform(0.3, 0.7)
    root = np.exp(-2 * (((along + 0.25) / 0.35) ** 2 + (across / width_of_root) ** 2)) * canvas.product
    weights = np.cumsum(root.ravel().astype(np.float64) + 1e-12)
    count = int(np.clip(rng.uniform(4, 9) * canvas.radius / canvas.hair, 15, 300))
    ys, xs = np.unravel_index(np.searchsorted(weights, rng.random(count) * weights[-1]), canvas.shape)
    angles = angle + spread * across[ys, xs] / width_of_root + rng.normal(0, 0.2, count)
    starts = np.c_[xs, ys]
    ends = starts + heading(angles) * canvas.radius * rng.uniform(0.35, 1, (count, 1)) * rng.uniform(
        0.45, 0.85
    )
    middles = (starts + ends) / 2 + rng.normal(0, 0.025 * canvas.radius, (count, 2))
    # Loose strands scatter more light than the packed material.
    paler = rng.uniform(0, 0.35)
    colours = canvas.photo[ys, xs] * (1 - paler) + paler * 0.8 * canvas.white
    colours = np.clip(colours * rng.lognormal(0, rng.uniform(0.12, 0.3), (count, 1)), 0, 255)
    layer = np.zeros((*canvas.shape, 4), np.uint8)
    for path, colour in zip(np.stack([starts, middles, ends], axis=1), colours.tolist(), strict=True):
        shapes.draw_line(layer, path, (*colour, 255), canvas.hair * 0.5)
    strands = layer.astype(np.float32)
    alpha = strands[..., 3] / 255
    # The roots are matted together, so the surface does not show between them.
    matted = shapes.ramp(blur(alpha, 1 + 0.05 * canvas.radius) - 0.55, 0.3) * canvas.product
    canvas.cover(matted * rng.uniform(0.3, 1), 0.9 * blur(canvas.photo, 0.1 * canvas.radius))
    canvas.cast_shadow(alpha, canvas.hair, 0.2)
    canvas.cover(alpha * rng.uniform(0.7, 1), strands[..., :3] / np.maximum(alpha, 0.02)[..., None])
