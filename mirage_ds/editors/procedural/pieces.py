"""Finding a limb of the product on a canvas, showing the ground behind it, and putting a copy of it down."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.arrays import blur, quantile
from mirage_ds.editors.procedural import shapes
from mirage_ds.editors.procedural.canvas import Canvas, Field, Flow, Unfit, channels, spread
from mirage_ds.morphology import border, count_in, depth_in, grown, pieces
from mirage_ds.types import Mask


@dataclass(frozen=True)
class Piece:
    alpha: Field
    joint: Mask
    """Where it is attached to the rest of the product."""

    @property
    def size(self) -> float:
        return float(np.sqrt(self.alpha.sum()))


def middle(mask: Mask) -> np.ndarray:
    return np.argwhere(mask).mean(axis=0)[::-1]


def limb(canvas: Canvas, rng: Generator) -> Piece:
    """A tip, a tooth, a spoke or a whole small part: most of its boundary is outline."""
    cut = shapes.ramp(shapes.blob(canvas, rng, 0.05, 1), 1.5 / canvas.radius)
    body = canvas.product > 0.5
    own = _at_centre(canvas, body & (cut > 0.5))
    rim = grown(own, 1) & ~own
    joint = rim & body
    if joint.sum() > 0.45 * rim.sum() or (rim & border(canvas.shape)).any():
        raise Unfit
    return Piece(cut * canvas.product * grown(own, 2), joint)


def uncover(canvas: Canvas, rng: Generator, gone: Field, *, sweep: bool = True) -> None:
    """Show the ground where the product is `gone`: real ground from elsewhere, in the light of this place.

    With `sweep`, the bits that this cuts off go too.
    """
    margin = 1.5 + 1.5 * canvas.hair + 2 * canvas.blur
    body = canvas.product > 0.3
    apart = depth_in(~body)
    if apart.max() <= 0.7 * margin:
        raise Unfit
    body |= _fringe(canvas, apart, margin)
    gone = np.maximum(gone, _crumbs(canvas, gone)) if sweep else gone
    # The outline's own blur goes with it, or it would stay as a ghost.
    lost, left = (depth_in(share * canvas.product < 0.4) for share in (gone, 1 - gone))
    halo = grown(body & (lost < np.minimum(left, 3 * margin)), 0.7 * margin) & (left > 0)
    near = grown(body, 0.7 * margin)
    feathered = np.clip(2 * blur(halo.astype(np.float32), 0.25 * margin) - 0.4, 0, 1)
    alpha = np.maximum(gone * near, feathered * np.minimum(left, 1))
    # The fill meets the ground's own shadows at its rim, and evens them out further in.
    close, broad = (spread(canvas.photo, (~near).astype(np.float32), reach * margin) for reach in (1.4, 4))
    ground = close + (broad - close) * channels(np.minimum(depth_in(near) / (4 * margin), 1))
    canvas.gone = gone * canvas.product
    centre, half = canvas.clearing()
    if half < 6:
        canvas.cover(alpha, ground)
        return
    grid = canvas.grid()
    folded = np.abs((grid - canvas.centre + half * rng.uniform(2.7, 3.3, 2)) % (4 * half) - 2 * half) - half
    # Whole pixels keep the grain as sharp as its surroundings.
    shown = canvas.copy(alpha, np.rint(centre + folded - grid))
    canvas.tint(alpha, (ground + 0.5) / (blur(shown, 3 + 0.1 * canvas.radius) + 0.5))


def _crumbs(canvas: Canvas, gone: Field) -> Mask:
    """Bits of the product that nothing would hold any more."""
    labels, areas = pieces(canvas.product * (1 - gone) > 0.4)
    cut_off = count_in(labels, grown(gone * canvas.product > 0.4, 2)) > 0
    loose = cut_off & (count_in(labels, border(canvas.shape)) == 0) & (areas > 0) & (areas < areas.max())
    return grown(loose[labels], 1)


def _fringe(canvas: Canvas, apart: Field, margin: float) -> Mask:
    """Fine teeth and threads that the finder missed: close to the product, and unlike the ground."""
    far = apart > min(2.5 * margin, 0.7 * apart.max())
    unlike = np.abs(canvas.photo - spread(canvas.photo, far.astype(np.float32), 2 * margin))[..., 1]
    least = max(0.55 * quantile(unlike[apart == 0], 0.5), 1.5 * quantile(unlike[far], 0.95))
    return ~far & (unlike > least)


def put(canvas: Canvas, rng: Generator, alpha: Field, flow: Flow, lift: float = 0) -> Field:
    """Copy what lies under `alpha` along the flow, `lift` radii above the rest. Returns where it lands."""
    landed = canvas.moved(alpha, flow)
    if lift:
        canvas.cast_shadow(landed, canvas.hair + lift * canvas.radius, rng.uniform(0.15, 0.4))
    canvas.copy(landed, flow)
    return landed


def turned(canvas: Canvas, pivot: np.ndarray, angle: Field | float, shift: np.ndarray | float = 0) -> Flow:
    """The flow that turns things about `pivot`, and then shifts them."""
    grid = canvas.grid()
    x, y = np.moveaxis(grid - pivot - shift, 2, 0)
    cos, sin = np.cos(angle), np.sin(angle)
    return np.dstack([x * cos + y * sin, y * cos - x * sin]) + pivot - grid


def _at_centre(canvas: Canvas, mask: Mask) -> Mask:
    labels, _ = pieces(mask)
    nearby = labels[mask & (cv2.magnitude(*canvas.axes(0)) < 0.2 + 2 / canvas.radius)]
    if not nearby.size:
        raise Unfit
    own = labels == np.bincount(nearby).argmax()
    if own.sum() < max(12, 0.12 * canvas.radius**2):
        raise Unfit
    return own
