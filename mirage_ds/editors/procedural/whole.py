"""Structural defects: a piece of the product is missing, doubled, out of place or bent."""

from contextlib import suppress

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.editors.procedural.canvas import Canvas, Unfit
from mirage_ds.editors.procedural.pieces import Piece, feature, limb, middle, put, remove, turned, uncover
from mirage_ds.editors.procedural.shapes import any_angle, either_way, heading, noise, ramp
from mirage_ds.editors.procedural.sites import Site
from mirage_ds.editors.product.pictures import blur, grown, pieces


def missing_part(canvas: Canvas, rng: Generator) -> None:
    """A limb has broken off at a rough face, or a feature has left bare surface or an empty socket."""
    piece = _piece(canvas, rng)
    remove(canvas, rng, piece)
    if canvas.gone is not None and piece.joint.any():
        face = (
            blur(grown(piece.joint, canvas.hair).astype(np.float32), 0.6) * canvas.product * (1 - canvas.gone)
        )
        canvas.shade(face * (rng.normal(0, 0.15) + 0.15 * noise(canvas, rng, 2 * canvas.hair, 1)))
    elif piece.behind is not None and rng.random() < 0.35:
        socket = ramp(blur(piece.alpha, 0.25 * piece.size) - 0.62, 0.12)
        canvas.shade(socket * (0.3 * canvas.slope(-blur(socket, canvas.hair)) - rng.uniform(0.3, 0.65)))


def doubled_part(canvas: Canvas, rng: Generator) -> None:
    """A second one lies beside or across the first."""
    if canvas.site is Site.PART:
        return _stack(canvas, rng)
    piece = _piece(canvas, rng)
    reach = rng.uniform(0.8, 1.2) if piece.behind is not None else rng.uniform(0.35, 0.9)
    direction = any_angle(rng) if piece.behind is not None else canvas.outward + np.pi + rng.normal(0, 1)
    flow = turned(canvas, piece.centre, rng.normal(0, 0.5), heading(direction) * reach * piece.size)
    landed = put(canvas, rng, piece.alpha, flow, lift=0.04)
    canvas.shade(landed * either_way(rng) * rng.uniform(0.04, 0.12))


def _stack(canvas: Canvas, rng: Generator) -> None:
    """Two parts were fed at once, and one lies on the other."""
    labels, areas = pieces(canvas.product > 0.5)
    part = canvas.product * grown(labels == areas.argmax(), 2)
    shift = heading(any_angle(rng)) * canvas.radius * rng.uniform(0.08, 0.3)
    flow = turned(canvas, canvas.centre, either_way(rng) * rng.uniform(0.1, 0.6), shift)
    canvas.moved_piece = put(canvas, rng, part, flow, lift=0.02)
    canvas.shade(canvas.moved_piece * either_way(rng) * rng.uniform(0.01, 0.04))


def misplaced_part(canvas: Canvas, rng: Generator) -> None:
    """It has slipped from its seat, and turned."""
    piece = _piece(canvas, rng)
    if piece.behind is None and not piece.joint.any():
        raise Unfit  # A loose part is as good in one place as in another.
    shift = heading(any_angle(rng)) * piece.size * rng.uniform(0.25, 0.45 if piece.behind is None else 0.8)
    remove(canvas, rng, piece)
    put(canvas, rng, piece.alpha, turned(canvas, piece.centre, rng.normal(0, 0.35), shift), lift=0.04)


def bend(canvas: Canvas, rng: Generator) -> None:
    """A free end turns about its root. Where there is none, the edge buckles or the surface creases."""
    with suppress(Unfit):
        piece = limb(canvas, rng)
        if np.count_nonzero(pieces(grown(piece.joint, 1))[1]) == 1:
            return _turn_end(canvas, rng, piece)
    if canvas.product.min() < 0.1:
        return _buckle(canvas, rng)
    return _crease(canvas, rng)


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
    along, across = canvas.axes(canvas.outward)
    peak = rng.uniform(-0.3, 0.3)
    flanks = np.maximum(np.minimum((1 + across) / (1 + peak), (1 - across) / (1 - peak)), 0)
    moving = flanks * np.clip(4 * (1.5 - np.abs(along)), 0, 1) * np.clip(2 * (1.5 + along) - 0.5, 0, 1)
    push = moving * (canvas.radius * rng.uniform(0.2, 0.35) * rng.choice([-1, 1, 1]))
    flow = (push[..., None] * heading(canvas.outward)).astype(np.float32)
    landed = canvas.moved(canvas.product, flow)
    swept = grown(np.maximum(landed, canvas.product) > 0.2, 1 + canvas.hair + canvas.blur)
    canvas.copy(blur(swept.astype(np.float32), 0.8) * np.minimum(np.abs(push), 1), flow)
    side = np.tanh((across - peak) * canvas.radius / (2 * canvas.hair))
    crease = (1 - side**2) * rng.uniform(0.05, 0.25)
    canvas.shade(landed * moving * (side * either_way(rng) * rng.uniform(0.12, 0.3) - crease))


def _crease(canvas: Canvas, rng: Generator) -> None:
    along, across = canvas.axes(any_angle(rng))
    across = across + rng.normal(0, 0.08) * along**2
    ridge = np.exp(-np.abs(across) / rng.uniform(0.03, 0.1)) * np.clip(1 - along**2, 0, 1) * canvas.product
    canvas.shade(ridge * (np.tanh(across * canvas.radius / canvas.hair) - 0.3) * rng.uniform(0.25, 0.5))


def _piece(canvas: Canvas, rng: Generator) -> Piece:
    with suppress(Unfit):
        return limb(canvas, rng)
    return feature(canvas)
