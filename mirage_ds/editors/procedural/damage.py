"""Defects that remove material from the surface, or press it in."""

import numpy as np
from numpy.random import Generator

from mirage_ds.arrays import blur, quantile
from mirage_ds.editors.procedural import shapes
from mirage_ds.editors.procedural.canvas import Canvas, Field, Unfit, spread
from mirage_ds.editors.procedural.pieces import uncover
from mirage_ds.editors.procedural.shapes import any_angle, blob, heading, log_uniform, noise, ramp
from mirage_ds.editors.procedural.sites import Site
from mirage_ds.morphology import depth_in


def dent(canvas: Canvas, rng: Generator) -> None:
    """A hollow: one wall is lit, the other shaded, and the pattern is pulled in."""
    depth = np.clip(blob(canvas, rng, 0.06, log_uniform(rng, 1, 2.5)) * rng.uniform(1.2, 3), 0, 1)
    hollow = blur(depth * depth * (3 - 2 * depth), 0.04 * canvas.radius) * canvas.product
    pull = hollow * (canvas.radius * rng.uniform(0.1, 0.3))
    canvas.copy(ramp(hollow - 0.1, 0.1), np.dstack([axis * pull for axis in canvas.axes(0)]))
    relief = rng.uniform(0.2, 0.5) * canvas.slope(-hollow) - rng.uniform(0.12, 0.3) * hollow
    canvas.shade(relief * canvas.product)


def hole(canvas: Canvas, rng: Generator) -> None:
    """A dark pit or puncture whose far wall and rim catch the light."""
    depth = blob(canvas, rng, log_uniform(rng, 0.03, 0.18), log_uniform(rng, 1, 2.6)) - 0.15
    opening = ramp(depth, 1.5 / canvas.radius) * canvas.product
    surface = canvas.mean(opening)
    dark = surface.mean() < 0.18 * canvas.white
    wall = canvas.slope(-blur(opening, 0.12 * canvas.radius))
    canvas.shade(wall * (rng.uniform(0.05, 0.3) + 0.7 * dark) * canvas.product)
    floor = 1 + rng.uniform(-0.5, 0.6) * (shapes.dome(opening) - 0.5) + 0.7 * np.maximum(wall, 0)
    floor += 0.12 * noise(canvas, rng, 0.4 * canvas.radius)
    # Light that has bounced about in the pit is deeper in colour.
    deeper = (surface / (surface.max() + 1)) ** rng.uniform(0, 1)
    canvas.cover(opening * rng.uniform(0.85, 1), surface * deeper * rng.uniform(0.15, 0.62), floor)


def chip(canvas: Canvas, rng: Generator) -> None:
    """A shell-shaped flake has sprung from the outline or a rim. What lies beyond shows through the bite."""
    if canvas.site in (Site.THIN, Site.LIMB):
        return _snap(canvas, rng)
    depth = blob(canvas, rng, rng.uniform(0.04, 0.14), log_uniform(rng, 1.1, 3), canvas.outward + np.pi / 2)
    shell = ramp(depth, 1.5 / canvas.radius) * canvas.product
    bite = ramp(
        depth - rng.uniform(0.03, 0.6) + 0.08 * noise(canvas, rng, 0.3 * canvas.radius, 2),
        1.5 / canvas.radius,
    )
    if np.mean(canvas.product[depth > 0] < 0.1) > 0.1:
        _broken_face(canvas, rng, shell, depth)
        if np.any((bite > 0.5) & (canvas.product < 0.1)):  # A bite that misses the outline opens nothing.
            uncover(canvas, rng, bite)
    elif canvas.at_rim and shell[[0, -1]].max() + shell[:, [0, -1]].max() < 0.5:
        along, across = canvas.axes(canvas.outward)
        inner = 1 - ramp(along - _rim_offset(canvas) * across**2, 2 / canvas.radius)
        _broken_face(canvas, rng, shell * inner, depth)
        beyond = canvas.mean(shell * (1 - inner))
        canvas.cover(bite * ramp(depth - 0.45, 0.05) * inner, beyond)
    else:
        _broken_face(canvas, rng, shell, depth)


def _snap(canvas: Canvas, rng: Generator) -> None:
    """A thin section breaks right through, and leaves ragged stumps."""
    depth = blob(canvas, rng, rng.uniform(0.1, 0.25), log_uniform(rng, 1, 1.5))
    if np.mean(canvas.product[np.abs(depth + 0.1) < 0.1]) > (0.6 if canvas.site is Site.THIN else 0.33):
        raise Unfit
    stumps = ramp(depth + rng.uniform(0, 0.2), 1.5 / canvas.radius) * canvas.product
    _broken_face(canvas, rng, stumps, depth)
    canvas.fade(rng.uniform(0.3, 1))
    uncover(canvas, rng, ramp(depth - 0.05, 1.5 / canvas.radius))


def burr(canvas: Canvas, rng: Generator) -> None:
    """A blow has squashed the edge, and left a crumpled lip of the material standing out from it."""
    depth = blob(canvas, rng, rng.uniform(0.1, 0.25), log_uniform(rng, 1.3, 2.6), canvas.outward + np.pi / 2)
    ragged = 0.05 * noise(canvas, rng, 0.3 * canvas.radius, 2)
    beyond = depth_in(canvas.product < 0.5) / canvas.radius + ragged
    lip = ramp(np.minimum(depth, rng.uniform(0.12, 0.3) - beyond), 1.5 / canvas.radius)
    along_edge = canvas.outward + np.pi / 2 + rng.normal(0, 0.4)
    folds = shapes.streaks(canvas, rng, along_edge, canvas.radius, 0.25 * canvas.radius)
    relief = (
        0.6 * canvas.slope(shapes.dome(lip)) + 0.3 * folds + 0.15 * noise(canvas, rng, 2 * canvas.hair, 1)
    )
    canvas.cast_shadow(lip, canvas.hair, rng.uniform(0.1, 0.3))
    shading = log_uniform(rng, 0.7, 1.15) * np.exp(rng.uniform(0.4, 1) * relief)
    canvas.cover(lip, canvas.mean(lip * canvas.product**4), shading)


def _rim_offset(canvas: Canvas) -> float:
    """How far the rim curves outward over one radius, in radii."""
    slope = blur(canvas.photo[..., 1].copy(), 1.2)
    across = np.linspace(-0.8, 0.8, 9)
    curves = np.linspace(-0.6, 0.6, 13)[:, None]
    normal, tangent = heading(canvas.outward), heading(canvas.outward + np.pi / 2)
    points = canvas.centre + canvas.radius * (
        (curves * across**2)[..., None] * normal + across[:, None] * tangent
    )
    sides = [
        np.clip(points + way * 2 * normal, 0, np.array(canvas.shape[::-1]) - 1).astype(int) for way in (-1, 1)
    ]
    inner, outer = (slope[side[..., 1], side[..., 0]].sum(axis=1) for side in sides)
    return float(curves[np.argmax(inner - outer), 0])


def fracture(canvas: Canvas, rng: Generator) -> None:
    """A flake has broken away along a rim or the grain, leaving facets and glints."""
    if rng.random() < 0.75:
        path = shapes.along_edges(canvas, rng)
        width = canvas.radius * rng.uniform(0.3, 0.75)
        flake = shapes.ribbon(canvas, path, shapes.taper(rng, path, width, 0.2))
    else:
        flake = shapes.polygon(canvas, shapes.shard(rng, canvas.centre, 0.8 * canvas.radius))
    face = shapes.roughen(canvas, rng, flake, 0.03 * canvas.radius) * canvas.product
    _broken_face(canvas, rng, face, shapes.dome(face))


def _broken_face(canvas: Canvas, rng: Generator, face: Field, depth: Field) -> None:
    """The bare material: the product's colour without its finish, in ripples that follow `depth`."""
    size = float(np.sqrt(face.sum())) + 1
    colour = canvas.mean(face)
    rough = log_uniform(rng, 0.1, 0.7 if colour.mean() < 0.55 * canvas.white else 0.35)
    glassy = rng.random() < 0.3  # Such matter breaks into smooth facets, and has no paler inside.
    tone = min(
        log_uniform(rng, *((0.6, 1.15) if glassy else (0.55, 1.6))), canvas.white / (colour.mean() + 1)
    )
    ripples = shapes.streaks(canvas, rng, any_angle(rng), 0.5 * size, size * rng.uniform(0.04, 0.15))
    rings = np.sin(depth * rng.uniform(8, 25) + 1.5 * noise(canvas, rng, 0.6 * size, 2))
    ridges = np.abs(noise(canvas, rng, 0.5 * size, 2))
    relief = canvas.slope(ridges) + 0.2 * ripples + 0.25 * noise(canvas, rng, 0.6 * size, 4)
    relief += rng.uniform(0, 0.3) * rings
    coarse = log_uniform(rng, 0.015, 0.07) + min(0.7 * canvas.grain / (colour.mean() + 20), 0.06)
    grit = 0 if glassy else coarse * noise(canvas, rng, 1.8 * canvas.hair, 2)
    canvas.cover(face, colour)
    gain = tone * np.exp(rough * relief + grit) - 1
    canvas.shade(face * np.minimum(gain, 0.75 * gain))
    step = blur(face, canvas.hair)
    canvas.shade((rng.uniform(0.1, 0.4) * canvas.slope(-step) - rng.uniform(0, 0.7) * (1 - step)) * face)
    if rng.random() < (0.6 if glassy else 0.15) and face.max() > 0.5:
        # A few facets mirror the lamp.
        sparkle = (
            noise(canvas, rng, 0.6 * size, 1) + 0.5 * noise(canvas, rng, 3 * canvas.hair, 2) + 0.4 * ripples
        )
        start, peak = (quantile(sparkle[face > 0.5], share) for share in (rng.uniform(0.55, 0.9), 0.99))
        glints = np.clip((sparkle - start) / (peak - start + 1e-3), 0, 1) ** 1.5 * face
        canvas.cover(glints, canvas.colour(np.array([1, 0.96, 0.86]) * min(255, 1.4 * canvas.white)))


def wear(canvas: Canvas, rng: Generator) -> None:
    """Rubbing has flattened the relief and left fine parallel marks. It thins out along them."""
    if rng.random() < 0.3:
        return _flat(canvas, rng)
    angle, large = any_angle(rng), canvas.radius > 35 * canvas.hair
    grain, order = shapes.grain_angle(canvas) if large else (0, 0)
    if large and rng.random() < 2 * order:  # The tool that left the grain has rubbed there too.
        angle = grain + rng.normal(0, 0.1)
    marks = shapes.streaks(canvas, rng, angle, canvas.radius * rng.uniform(0.2, 0.8), canvas.hair * 1.3)
    calm = 3 if large else 1  # A large patch has a smoother outline.
    depth = blob(canvas, rng, rng.uniform(0.06, 0.2) / calm, log_uniform(rng, 1 + 0.3 * large, 2.6), angle)
    grey = blur(canvas.photo[..., 1].copy(), canvas.hair)
    raised = grey - blur(grey, 0.15 * canvas.radius)  # What stands out catches the light, and wears first.
    depth += 0.1 / calm * np.tanh(raised / (2 * raised.std() + 5)) * (depth > -0.15)
    feather = log_uniform(rng, 0.03, 0.3) / calm
    patch = ramp(depth + 0.5 * feather * marks, feather + 1 / canvas.radius) * canvas.product
    smooth = spread(canvas.photo, patch, canvas.radius * log_uniform(rng, 0.15, 0.6))
    level = float(canvas.mean(patch).mean())
    lighter_or_darker = [1, -1, -1, -1, -1] if large else [1, 1, -1]
    tone = log_uniform(rng, 1.08, 1.45 if large else 1.6) ** rng.choice(lighter_or_darker)
    if level * tone > 0.9 * canvas.white or (tone < 1 and level < 0.18 * canvas.white):
        tone = 1 / tone
    cloud = noise(canvas, rng, 0.5 * canvas.radius, 3) * log_uniform(rng, 0.02, 0.1)
    # The largest patches are polished smooth; small ones keep the marks of the tool.
    cut = marks * log_uniform(rng, 0.04, 0.2) * min(1, 14 * canvas.hair / canvas.radius)
    canvas.cover(patch * rng.uniform(0.85 if large else 0.6, 1), smooth)
    canvas.shade(patch * (tone * np.exp(cut + cloud) - 1) * (0.7 if tone > 1 else 1))
    canvas.shade(canvas.slope(-blur(patch, canvas.hair)) * patch * rng.uniform(0, 0.3))


def _flat(canvas: Canvas, rng: Generator) -> None:
    """A hard edge has ground a facet: bare material with a crisp outline. Most mirror the lamp."""
    marks = shapes.streaks(canvas, rng, any_angle(rng), canvas.radius, 1.2 * canvas.hair)
    depth = 1.5 * blob(canvas, rng, rng.uniform(0.02, 0.08), log_uniform(rng, 1, 2)) - 0.5
    grey = blur(canvas.photo[..., 1].copy(), canvas.hair)
    ridges = np.abs(grey - blur(grey, 0.2 * canvas.radius))  # It runs further along them.
    depth += 0.25 * np.tanh(ridges / (3 * ridges.mean() + 5)) * (depth > -0.2) - 0.08
    facet = ramp(depth + 0.03 * marks, 1.5 / canvas.radius) * canvas.product
    colour = canvas.mean(facet) + 1
    shine = quantile(grey[canvas.product > 0.9], 0.9) * rng.uniform(0.95, 1.35)
    if rng.random() < 0.2 or shine > 0.95 * canvas.white:
        shine = colour[1] * rng.uniform(0.6, 0.9)
    tilt = rng.uniform(0, 0.2) * canvas.axes(any_angle(rng))[0]
    canvas.cover(
        facet, colour * float(shine / colour[1]), np.exp(tilt + log_uniform(rng, 0.05, 0.16) * marks)
    )
    step = blur(facet, canvas.hair)
    canvas.shade(-rng.uniform(0, 0.4) * np.maximum(canvas.slope(step), 0) * canvas.product)
