"""Defects that add matter or change the surface's colour."""

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.arrays import blur
from mirage_ds.editors.procedural import shapes
from mirage_ds.editors.procedural.canvas import Canvas, Colour, Field
from mirage_ds.editors.procedural.shapes import blob, log_uniform, noise, ramp


def foreign_colour(canvas: Canvas, rng: Generator, place: Field) -> Colour:
    """Mostly the greys and browns of dirt, sometimes a vivid colour; never that of the surface at `place`."""
    if canvas.pigment is not None:
        return canvas.colour(canvas.pigment * canvas.white * rng.uniform(0.75, 1))
    surface = canvas.mean(place)
    for _ in range(8):
        hue = [np.ones(3), np.array([1, 0.72, 0.45]), rng.uniform(0.1, 1, 3)][
            rng.choice(3, p=[0.42, 0.46, 0.12])
        ]
        hue = (hue / hue.max()) ** rng.uniform(0.4, 1.3)
        colour = canvas.colour(hue * canvas.white * rng.uniform(0.3, 1) ** 2)
        if np.abs(colour - surface).max() > 0.1 * canvas.white:
            break
    return colour


def stain(canvas: Canvas, rng: Generator) -> None:
    """Soaked-in liquid: the texture shows through, and the rim dries darker."""
    depth = blob(canvas, rng, rng.uniform(0.08, 0.3), log_uniform(rng, 1, 2.2))
    wet = ramp(depth, log_uniform(rng, 0.03, 0.3)) * canvas.product
    tide = rng.uniform(0, 0.35) * np.exp(-np.abs(depth) * 12)
    density = wet * np.clip(0.8 + tide + 0.1 * noise(canvas, rng, 0.5 * canvas.radius), 0.3, 1.1)
    colour = foreign_colour(canvas, rng, wet)
    surface = canvas.mean(wet)
    if canvas.pigment is None and rng.random() < 0.7 and surface.mean() > 0.2 * canvas.white:
        # Wetting deepens the surface's own colour.
        hue = colour / (colour.max() + 1) * (surface / (surface.max() + 1)) ** rng.uniform(0, 1)
        canvas.tint(density, hue * rng.uniform(0.4, 0.85))
    else:
        canvas.cover(density * rng.uniform(0.3, 0.75), colour)


def burn(canvas: Canvas, rng: Generator) -> None:
    """A charred core with flecks of ash, in a brown halo."""
    depth = blob(canvas, rng, rng.uniform(0.1, 0.25), log_uniform(rng, 1, 2))
    canvas.tint(np.clip(depth * 3.5, 0, 1) * canvas.product, canvas.colour((0.78, 0.58, 0.45)))
    flecks = 0.12 * noise(canvas, rng, 0.25 * canvas.radius, 2)
    core = ramp(depth + flecks - rng.uniform(0.25, 0.7), 0.4) * np.clip(8 * depth, 0, 1) * canvas.product
    char = np.array([0.2, 0.12, 0.1]) * rng.uniform(0.4, 1.5)
    if canvas.mean(core).mean() < 0.2 * canvas.white:
        char = np.array([0.3, 0.24, 0.19])  # On black, only the ash shows.
    ash = 1 + 0.3 * noise(canvas, rng, 3 * canvas.hair, 2)
    canvas.cover(core * rng.uniform(0.7, 0.95), canvas.colour(char * canvas.white), ash)


def corrosion(canvas: Canvas, rng: Generator) -> None:
    """A grainy crust of rust, or now and then verdigris or white oxide, that breaks up at its edge."""
    grit = noise(canvas, rng, 1.8 * canvas.hair, 2)
    depth = blob(canvas, rng, rng.uniform(0.2, 0.35), log_uniform(rng, 1, 2))
    crust = ramp(depth + 0.13 * grit, 0.2) * canvas.product
    oxides = np.array([(0.6, 0.3, 0.12), (0.42, 0.22, 0.12), (0.35, 0.58, 0.48), (0.75, 0.73, 0.68)])
    oxide = oxides[rng.choice(4, p=[0.45, 0.35, 0.1, 0.1])] if canvas.pigment is None else canvas.pigment
    colour = canvas.colour(oxide * canvas.white * rng.uniform(0.45, 0.9))
    mottle = np.exp(0.22 * noise(canvas, rng, 0.3 * canvas.radius) + 0.12 * grit + 0.3 * canvas.slope(grit))
    canvas.tint(np.clip(5 * depth + 0.5, 0, 1) * canvas.product, (colour / (colour.max() + 1)) ** 0.3)
    canvas.cover(crust * np.clip(rng.uniform(0.6, 0.9) + 0.15 * grit, 0, 1), colour, mottle)


def contamination(canvas: Canvas, rng: Generator) -> None:
    """A lump, flake or scrap of foreign matter that casts a shadow."""
    if rng.random() < 0.5:
        body = shapes.polygon(canvas, shapes.shard(rng, canvas.centre, canvas.radius))
        body = shapes.roughen(canvas, rng, body, 0.04 * canvas.radius)
    else:
        body = ramp(blob(canvas, rng, rng.uniform(0.05, 0.25), log_uniform(rng, 1, 2.5)), 1.5 / canvas.radius)
    body *= canvas.product
    height = shapes.dome(body) + log_uniform(rng, 0.02, 0.2) * noise(canvas, rng, 0.4 * canvas.radius)
    if rng.random() < 0.5:  # It is crumpled.
        height += 0.3 * np.abs(noise(canvas, rng, canvas.radius, 2))
    speckle = log_uniform(rng, 0.03, 0.18) * noise(canvas, rng, canvas.radius * log_uniform(rng, 0.1, 0.6))
    canvas.cast_shadow(body, canvas.hair + 0.03 * canvas.radius, rng.uniform(0.1, 0.45))
    shading = (
        1 + rng.uniform(0.2, 0.6) * canvas.slope(height) + speckle + 0.04 * noise(canvas, rng, canvas.hair, 1)
    )
    canvas.cover(body * rng.uniform(0.85, 1), foreign_colour(canvas, rng, body), shading)


def particles(canvas: Canvas, rng: Generator) -> None:
    """A scatter of crumbs of one material."""
    crumbs = np.zeros(canvas.shape, np.float32)
    size = max(2.2 * canvas.hair, canvas.radius * rng.uniform(0.1, 0.22))
    for index in range(rng.integers(2, 8)):
        place = canvas.centre + canvas.radius * rng.uniform(-0.75, 0.75, 2) * (index > 0)
        crumbs = np.maximum(
            crumbs, shapes.polygon(canvas, shapes.shard(rng, place, size * rng.uniform(0.7, 1.4)))
        )
    crumbs = shapes.roughen(canvas, rng, crumbs, 0.12 * size) * canvas.product
    relief = canvas.slope(blur(crumbs, 0.3 * size) + 0.08 * noise(canvas, rng, 0.6 * size, 2))
    canvas.cast_shadow(crumbs, 0.25 * size, rng.uniform(0.15, 0.4))
    canvas.cover(crumbs, foreign_colour(canvas, rng, crumbs), 1 + 0.45 * relief)


def residue(canvas: Canvas, rng: Generator) -> None:
    """Glue, oil or paste that has run over a face of the product and stopped at its edges."""
    puddle = ramp(blob(canvas, rng, rng.uniform(0.04, 0.15), log_uniform(rng, 1, 1.5)), 2 / canvas.radius)
    pool = _face(canvas, rng) * puddle
    if pool.sum() < 0.08 * puddle.sum():
        pool = ramp(blob(canvas, rng, 0.15, log_uniform(rng, 1, 2)) - 0.4, 2 / canvas.radius)
    pool *= canvas.product
    height = shapes.dome(pool) + 0.06 * noise(canvas, rng, 0.4 * canvas.radius, 2)
    facing = canvas.slope(height)
    cloud = 1 + log_uniform(rng, 0.03, 0.15) * noise(canvas, rng, 0.5 * canvas.radius) + 0.2 * facing
    canvas.cover(pool * rng.uniform(0.45, 1), foreign_colour(canvas, rng, pool), cloud)
    canvas.shade(pool * ramp(facing - 0.7, 0.3) * rng.uniform(0, 0.6))


def _face(canvas: Canvas, rng: Generator) -> Field:
    """The area around the centre that no edge of the photo cuts off."""
    smooth = blur(canvas.photo, 1 + 0.01 * canvas.radius)
    x, y = (min(int(v), side - 1) for v, side in zip(canvas.centre, canvas.shape[::-1], strict=True))
    tolerance = (rng.uniform(0.1, 0.3) * float(smooth[y, x].mean()) + 0.02 * canvas.white,) * 3
    filled = np.zeros((canvas.shape[0] + 2, canvas.shape[1] + 2), np.uint8)
    flags = 4 | 1 << 8 | cv2.FLOODFILL_MASK_ONLY | cv2.FLOODFILL_FIXED_RANGE
    cv2.floodFill(smooth, filled, (x, y), 0, tolerance, tolerance, flags)
    outlines, _ = cv2.findContours(filled[1:-1, 1:-1].copy(), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    face = cv2.drawContours(np.zeros(canvas.shape, np.float32), outlines, -1, 1, cv2.FILLED)
    return ramp(blur(face, 1 + 0.05 * canvas.radius) - 0.5, 0.15)
