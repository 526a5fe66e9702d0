"""Defects of the product's shape: it is bent, creased, broken right through, or under a second one."""

from contextlib import suppress

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.arrays import blur
from mirage_ds.editors.procedural import shapes
from mirage_ds.editors.procedural.canvas import Canvas, Unfit
from mirage_ds.editors.procedural.pieces import Piece, limb, middle, put, turned, uncover
from mirage_ds.editors.procedural.shapes import any_angle, either_way, heading, log_uniform, noise, ramp
from mirage_ds.morphology import depth_in, grown, pieces


def stacked(canvas: Canvas, rng: Generator) -> None:
    """Two parts were fed at once, and one lies on the other."""
    labels, areas = pieces(canvas.product > 0.5)
    part = canvas.product * grown(labels == areas.argmax(), 2)
    shift = heading(any_angle(rng)) * canvas.radius * rng.uniform(0.08, 0.3)
    # Unless a good share of the lower one shows, the two look like one good part.
    while (part * np.roll(part, shift[::-1].astype(int), (0, 1))).sum() > 0.75 * part.sum():
        if np.hypot(*(shift := 1.2 * shift)) > canvas.radius:
            raise Unfit
    flow = turned(canvas, canvas.centre, either_way(rng) * rng.uniform(0.1, 0.6), shift)
    canvas.moved_piece = put(canvas, rng, part, flow, lift=0.02)
    canvas.shade(canvas.moved_piece * either_way(rng) * rng.uniform(0.01, 0.04))


def broken_through(canvas: Canvas, rng: Generator) -> None:
    """A jagged gap runs across the part or deep into it, between crumbled faces. The ground shows in it."""
    inside = depth_in(canvas.product > 0.5)
    y, x = divmod(rng.choice(np.flatnonzero(inside >= 0.4 * inside.max())), canvas.shape[1])
    grain, order = shapes.grain_angle(canvas)
    angle = grain + np.pi / 2 + rng.normal(0, 0.3) if rng.random() < 2 * order else any_angle(rng)
    path = shapes.wander(rng, np.zeros(2), angle + np.pi * rng.integers(2), 4 * canvas.radius, 0.8, 0.35)
    path = shapes.jagged(rng, path - path[12] + [x, y], 0.25)
    # The pieces part like a hinge, so the gap is a wedge.
    opening = np.interp(
        np.linspace(0, 1, len(path)), [0, 0.3, 0.7, 1], [1.3, 1.3, *[rng.uniform(-0.1, 1)] * 2]
    )
    width = max(3 * canvas.hair, min(canvas.radius, 2 * inside.max()) * log_uniform(rng, 0.06, 0.3))
    gap = shapes.ribbon(canvas, path, np.maximum(width * opening, 0))
    gap = ramp(blur(gap, 0.15 * width) - 0.5 + 0.1 * noise(canvas, rng, 1.5 * width), 0.2) * grown(gap > 0, 2)
    near = blur(gap, 0.2 * width + canvas.hair)
    face = np.clip(4 * near - 0.3, 0, 1) * canvas.product
    crumbs = 0.3 * noise(canvas, rng, 3 * canvas.hair, 2) + 0.4 * canvas.slope(-near)
    canvas.shade(face * (rng.uniform(0.3, 1) * crumbs - rng.uniform(0, 0.25)))
    uncover(canvas, rng, gap, sweep=rng.random() < 0.25)
    canvas.tint(gap * canvas.product, np.full(3, rng.uniform(0.55, 1), np.float32))
    canvas.gone = None  # It is meant to fall apart.


def bend(canvas: Canvas, rng: Generator) -> None:
    """A free end turns about its root, or a thin section kinks."""
    with suppress(Unfit):
        piece = limb(canvas, rng)
        if np.count_nonzero(pieces(grown(piece.joint, 1))[1]) == 1:
            return _turn_end(canvas, rng, piece)
    if depth_in(canvas.product > 0.5).max() > 0.5 * canvas.radius:
        raise Unfit  # A thick part whose edge is pushed in would only look bitten.
    return _buckle(canvas, rng)


def _turn_end(canvas: Canvas, rng: Generator, piece: Piece) -> None:
    root = middle(piece.joint)
    beyond = cv2.distanceTransform((~piece.joint).astype(np.uint8), cv2.DIST_L2, 3)
    share = np.clip(beyond / (rng.uniform(0.3, 1) * piece.size), 0, 1)
    uncover(canvas, rng, piece.alpha * np.clip(beyond / 2 - 0.5, 0, 1))
    flow = turned(canvas, root, share * either_way(rng) * rng.uniform(0.25, 0.6))
    canvas.moved_piece = put(canvas, rng, piece.alpha, flow)
    canvas.shade(canvas.moved_piece * np.sqrt(share) * either_way(rng) * rng.uniform(0.08, 0.25))


def _buckle(canvas: Canvas, rng: Generator) -> None:
    """Two flanks meet at a crease. The edge moves with all that lies behind it, so no material is lost."""
    slopes = cv2.Sobel(canvas.product, -1, 1, 0) + 1j * cv2.Sobel(canvas.product, -1, 0, 1)
    sideways = float(np.angle(np.sum(slopes**2))) / 2 + np.pi * rng.integers(2)
    along, across = canvas.axes(sideways)
    peak = rng.uniform(-0.3, 0.3)
    flanks = np.maximum(np.minimum((1 + across) / (1 + peak), (1 - across) / (1 - peak)), 0)
    moving = flanks * np.clip(4 * (1.5 - np.abs(along)), 0, 1) * np.clip(2 * (1.5 + along) - 0.5, 0, 1)
    push = moving * (canvas.radius * rng.uniform(0.2, 0.35))
    flow = (push[..., None] * heading(sideways)).astype(np.float32)
    landed = canvas.moved(canvas.product, flow)
    swept = grown(np.maximum(landed, canvas.product) > 0.2, 1 + canvas.hair + canvas.blur)
    canvas.copy(blur(swept.astype(np.float32), 0.8) * np.minimum(np.abs(push), 1), flow)
    side = np.tanh((across - peak) * canvas.radius / (2 * canvas.hair))
    crease = (1 - side**2) * rng.uniform(0.05, 0.25)
    canvas.shade(landed * moving * (side * either_way(rng) * rng.uniform(0.12, 0.3) - crease))


def crease(canvas: Canvas, rng: Generator) -> None:
    """A fold with a lit and a shaded flank."""
    along, across = canvas.axes(any_angle(rng))
    across = across + rng.normal(0, 0.08) * along**2
    ridge = np.exp(-np.abs(across) / rng.uniform(0.03, 0.1)) * np.clip(1 - along**2, 0, 1) * canvas.product
    ridge *= 2.5 if canvas.mean(ridge).mean() < 0.4 * canvas.white else 1  # Black shows only the lit flank.
    canvas.shade(ridge * (np.tanh(across * canvas.radius / canvas.hair) - 0.3) * rng.uniform(0.25, 0.5))
