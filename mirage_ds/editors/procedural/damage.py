"""Defects that remove or move material."""

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.editors.procedural import shapes
from mirage_ds.editors.procedural.canvas import Canvas, Field, blur, channels
from mirage_ds.editors.procedural.shapes import any_angle, blob, heading, log_uniform, noise, ramp


def dent(canvas: Canvas, rng: Generator) -> None:
    """A smooth hollow: one wall is lit, the other shaded, and the pattern is pulled in."""
    depth = np.clip(blob(canvas, rng, 0.04, log_uniform(rng, 1, 2.5)) * rng.uniform(1, 1.8), 0, 1)
    hollow = blur(depth * depth * (3 - 2 * depth), 0.06 * canvas.radius)
    pull = hollow * canvas.product * (canvas.radius * rng.uniform(0.1, 0.4))
    canvas.flow = np.dstack([axis * pull for axis in canvas.axes(0)])
    relief = rng.uniform(0.3, 0.7) * canvas.slope(-hollow) - rng.uniform(0.05, 0.3) * hollow
    canvas.shade(relief * canvas.product)


def hole(canvas: Canvas, rng: Generator) -> None:
    """A dark pit or puncture whose far wall and rim catch the light."""
    depth = blob(canvas, rng, log_uniform(rng, 0.03, 0.18), log_uniform(rng, 1, 1.8)) - 0.15
    opening = ramp(depth, 1.5 / canvas.radius) * canvas.product
    surface = canvas.mean(opening)
    dark = surface.mean() < 0.18 * canvas.white
    wall = canvas.slope(-blur(opening, 0.12 * canvas.radius))
    canvas.shade(wall * (rng.uniform(0.1, 0.4) + 0.7 * dark) * canvas.product)
    floor = 1.4 - 0.8 * shapes.dome(opening) + 1.5 * np.maximum(wall, 0)
    floor += 0.2 * noise(canvas, rng, 0.4 * canvas.radius)
    canvas.cover(opening * rng.uniform(0.85, 1), surface * rng.uniform(0.08, 0.45), floor)


def chip(canvas: Canvas, rng: Generator) -> None:
    """A bite out of the outline: the background shows through, beside a broken face."""
    depth = blob(canvas, rng, rng.uniform(0.06, 0.2), log_uniform(rng, 1, 2.5), canvas.outward + np.pi / 2)
    _broken_face(canvas, rng, ramp(depth, 1.5 / canvas.radius) * canvas.product)
    reach = 2 * round(1 + 1.5 * canvas.hair) + 1
    near_product = cv2.dilate(canvas.product, np.ones((reach, reach), np.uint8))
    behind = (near_product < 0.05).astype(np.float32)
    gone = ramp(depth - rng.uniform(0.08, 0.45), 1.5 / canvas.radius)
    if behind.any():
        canvas.cover(gone * near_product, canvas.mean(behind * (blur(gone, 0.2 * canvas.radius) + 1e-2)))
    elif rng.random() < 0.5:  # The outline is the frame's edge, with only shadow to see beyond it.
        canvas.shade(-gone * rng.uniform(0.4, 0.8))


def fracture(canvas: Canvas, rng: Generator) -> None:
    """A flake has broken away along a rim or the grain, leaving facets and glints."""
    if rng.random() < 0.75:
        path = shapes.along_edges(canvas, rng)
        width = canvas.radius * rng.uniform(0.3, 0.75)
        flake = shapes.ribbon(canvas, path, shapes.taper(rng, path, width, 0.2))
    else:
        flake = shapes.polygon(canvas, shapes.shard(rng, canvas.centre, 0.8 * canvas.radius))
    _broken_face(canvas, rng, shapes.roughen(canvas, rng, flake, 0.03 * canvas.radius) * canvas.product)


def _broken_face(canvas: Canvas, rng: Generator, face: Field) -> None:
    """The bare material: the product's colour without its finish."""
    size = float(np.sqrt(face.sum())) + 1
    colour = canvas.mean(face)
    colour = (colour + rng.uniform(0, 0.6) * (colour.mean() - colour)) * log_uniform(rng, 0.55, 1.45)
    ripples = shapes.streaks(canvas, rng, any_angle(rng), 0.5 * size, size * rng.uniform(0.04, 0.15))
    ridges = np.abs(noise(canvas, rng, 0.5 * size, 2))
    relief = canvas.slope(ridges) + 0.2 * ripples + 0.25 * noise(canvas, rng, 0.6 * size, 4)
    grit = log_uniform(rng, 0.015, 0.09) * noise(canvas, rng, 1.8 * canvas.hair, 2)
    canvas.cover(face, colour, np.exp(log_uniform(rng, 0.18, 0.8) * relief + grit))
    canvas.shade(rng.uniform(0.1, 0.5) * canvas.slope(-blur(face, canvas.hair)) * face)
    if rng.random() < 0.5 and face.max() > 0.5:
        # A few facets mirror the lamp.
        sparkle = (
            noise(canvas, rng, 0.6 * size, 1) + 0.5 * noise(canvas, rng, 3 * canvas.hair, 2) + 0.4 * ripples
        )
        start, peak = np.percentile(sparkle[face > 0.5][::3], [rng.uniform(55, 90), 99])
        glints = np.clip((sparkle - float(start)) / float(peak - start + 1e-3), 0, 1) ** 1.5 * face
        canvas.cover(glints, canvas.colour(np.array([1, 0.96, 0.86]) * min(255, 1.2 * canvas.white)))


def wear(canvas: Canvas, rng: Generator) -> None:
    """A patch that has lost its finish: rubbed smooth, and duller or shinier than the rest."""
    angle = any_angle(rng)
    if rng.random() < 0.5:
        path = shapes.along_edges(canvas, rng)
        patch = shapes.ribbon(
            canvas, path, shapes.taper(rng, path, canvas.radius * rng.uniform(0.4, 1), 0.15)
        )
        patch = shapes.roughen(canvas, rng, patch, 0.025 * canvas.radius)
    else:
        patch = ramp(blob(canvas, rng, rng.uniform(0.04, 0.2), log_uniform(rng, 1.5, 3), angle), 0.04)
    edge = np.abs(canvas.slope(blur(patch, canvas.hair))) * canvas.product
    patch *= canvas.product
    reach = canvas.radius * log_uniform(rng, 0.1, 0.5)
    smooth = blur(canvas.photo * channels(patch), reach) / channels(blur(patch, reach) + 1e-4)
    tone = log_uniform(rng, 1.1, 1.7) ** (-1) ** int(rng.integers(2))
    marks = shapes.streaks(canvas, rng, angle, 0.3 * canvas.radius, canvas.hair) * log_uniform(
        rng, 0.01, 0.05
    )
    cloud = noise(canvas, rng, 0.4 * canvas.radius, 4) * log_uniform(rng, 0.02, 0.1)
    grit = noise(canvas, rng, canvas.hair, 1) * log_uniform(rng, 0.01, 0.04)
    canvas.cover(patch * rng.uniform(0.75, 1), smooth, tone * (1 + marks + cloud + grit))
    if rng.random() < 0.5:  # Where a whole layer has gone, its edge casts a line of shadow.
        canvas.shade(-edge * rng.uniform(0.1, 0.35))


def bend(canvas: Canvas, rng: Generator) -> None:
    """Part of the product is pushed out of place, and turns to or from the light."""
    depth = np.clip(1.6 * blob(canvas, rng, 0.04, log_uniform(rng, 1, 1.6)), 0, 1)
    grip = depth * depth * (3 - 2 * depth)
    angle = canvas.outward + np.pi * rng.integers(2) + rng.normal(0, 0.5)
    push = heading(angle) * canvas.radius * rng.uniform(0.25, 0.45)
    canvas.flow = np.dstack([grip * float(push[0]), grip * float(push[1])])
    along, _ = canvas.axes(angle)
    crease = np.tanh(25 * along) * grip * canvas.warped(canvas.product)
    canvas.shade(crease * (rng.uniform(0.1, 0.3) * (-1) ** int(rng.integers(2))))
