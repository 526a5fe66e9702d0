"""What can be wrong with a part that is itself sound."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from mirage_ds.arrays import Floats, rgb, to_pixels
from mirage_ds.editors.parts.collage import Collage
from mirage_ds.editors.parts.inventory import Part
from mirage_ds.editors.parts.precedent import Precedent
from mirage_ds.types import Mask, Pixels


class Impossible(Exception):
    """Not with this part."""


@dataclass(frozen=True)
class Stage:
    """One try at a fault."""

    collage: Collage
    part: Part
    others: Sequence[Part]
    """The photo's other parts."""
    strangers: Callable[[], Sequence[Part]]
    """The parts of other good photos."""
    material: Mask
    rng: Generator


@dataclass(frozen=True)
class Fault:
    name: str
    description: str
    words: str
    """A regular expression for the words that mean this fault."""
    apply: Callable[[Stage], None]
    proof: Callable[[Precedent, Pixels, Pixels, Mask], bool] | None = Precedent.never_shows
    """None where it changes the count of a part, which is the same in the good photos."""


def _lift(stage: Stage, part: Part) -> None:
    if part.holds:
        raise Impossible
    stage.collage.take(part.piece)


def _put(stage: Stage, part: Part, centre: Floats, degrees: float = 0) -> None:
    if part.piece.rough or part.holds:
        raise Impossible
    stage.collage.put(part.piece, centre, degrees)


def _free_place(stage: Stage, nearest: float, farthest: float) -> Floats:
    """So many of the part's sizes away, clear of other parts, and on what the part lay on."""
    part, rng, zoom = stage.part, stage.rng, len(stage.material) / len(stage.collage.photo)
    points = np.argwhere(part.place)[:: 1 + part.place.sum() // 200]
    taken = np.zeros_like(part.place)
    for other in stage.others:
        if other.place[part.place].mean() < 0.5 and part.place[other.place].mean() < 0.5:
            taken |= other.place
    free = np.pad((~stage.material | part.place if part.loose else stage.material) & ~taken, 1)
    angles, lengths = rng.uniform(0, 2 * np.pi, 40), rng.uniform(nearest, farthest, (40, 1))
    shifts = np.c_[np.cos(angles), np.sin(angles)] * lengths * part.piece.size
    landed = (points + 1 + zoom * shifts[:, None, ::-1]).astype(int).clip(0, np.subtract(free.shape, 1))
    shares = free[landed[..., 0], landed[..., 1]].mean(axis=1)
    return np.asarray(part.piece.centre + shifts[np.minimum(shares, 0.97).argmax()])


def _missing(stage: Stage) -> None:
    _lift(stage, stage.part)


def _doubled(stage: Stage) -> None:
    piece = stage.part.piece
    nearest = 0.4 if piece.joint > 0.05 else 1
    _put(stage, stage.part, _free_place(stage, nearest, 2.5 * nearest), stage.rng.normal(0, 6))


def _misplaced(stage: Stage) -> None:
    _lift(stage, stage.part)
    reach = 0.5 if stage.part.piece.joint > 0.05 else 1.8
    _put(stage, stage.part, _free_place(stage, 0.25, reach), stage.rng.normal(0, 4))


def _turned(stage: Stage) -> None:
    piece, rng = stage.part.piece, stage.rng
    degrees = float(rng.choice([rng.uniform(15, 45), 90, 180], p=[0.5, 0.2, 0.3]) * rng.choice([-1, 1]))
    over = Collage(stage.collage.photo)
    over.put(piece, piece.centre, degrees)
    if not over.shows:  # It looks the same either way.
        raise Impossible
    _lift(stage, stage.part)
    _put(stage, stage.part, piece.centre, degrees)


def _exchanged(stage: Stage) -> None:
    part = stage.part
    apart = [it for it in stage.others if not (it.place & part.place).any() and _differs(part, it) < 0.7]
    if not apart:
        raise Impossible
    other = apart[stage.rng.integers(len(apart))]
    for each in (part, other):
        _lift(stage, each)
    _put(stage, part, other.piece.centre)
    _put(stage, other, part.piece.centre)


def _recoloured(stage: Stage) -> None:
    """Another hue or, on a grey part, a dye. Shading and print stay."""
    piece, rng = stage.part.piece, stage.rng
    lab = cv2.cvtColor(rgb(piece.photo[piece.window]).astype(np.float32) / 255, cv2.COLOR_RGB2Lab)
    mean = lab[piece.alpha > 0.5].mean(axis=0)
    chroma, turn = lab[..., 1] + 1j * lab[..., 2], np.exp(1j * rng.uniform(0.8, 2 * np.pi - 0.8))
    if np.ptp(np.atleast_3d(piece.photo[::8, ::8]), axis=2).max() <= 1:  # The camera sees no colours.
        lab[..., 0] += rng.uniform(20, 40) * np.sign(50 - mean[0])
    elif np.hypot(*mean[1:]) > 15:
        chroma *= turn
    else:
        lab[..., 0] += rng.uniform(0, 0.4) * (50 - mean[0])
        chroma += turn * rng.uniform(18, 40) * np.sin(np.pi * lab[..., 0].clip(0, 100) / 100)
    lab[..., 1], lab[..., 2] = chroma.real, chroma.imag
    stage.collage.put(piece, piece.centre, pixels=to_pixels(255 * cv2.cvtColor(lab, cv2.COLOR_Lab2RGB)))


def _replaced(stage: Stage) -> None:
    part = stage.part
    twins = [
        it
        for it in stage.strangers()
        if _differs(part, it) < 0.4 and np.hypot(*(it.piece.centre - part.piece.centre)) < part.piece.size
    ]
    if not twins or part.piece.rough:
        raise Impossible
    if not part.holds:
        stage.collage.take(part.piece)
    stage.collage.put(twins[stage.rng.integers(len(twins))].piece, part.piece.centre)


def _differs(part: Part, other: Part) -> float:
    return float(abs(part.shape[0] - other.shape[0]) + 0.3 * abs(part.shape - other.shape)[1:].max())


FAULTS = (
    Fault("missing_part", "A part of the product is gone.", "missing|absent", _missing, None),
    Fault(
        "doubled_part",
        "A part of the product is there twice.",
        r"doubled?|extra|duplicat\w+|additional|surplus",
        _doubled,
        None,
    ),
    Fault(
        "turned_part",
        "A part of the product is turned.",
        r"turned|rotated|misorient\w+|upside down",
        _turned,
    ),
    Fault(
        "misplaced_part",
        "A part of the product is out of its place.",
        r"(mis|dis)(plac|align)\w*|shifted|skewed|out of (place|position)",
        _misplaced,
    ),
    Fault(
        "exchanged_parts",
        "Two parts of the product are in each other's place.",
        r"exchanged|swapped|interchanged",
        _exchanged,
    ),
    Fault(
        "recoloured_part",
        "A part of the product has the wrong colour.",
        r"recolou?red|wrong colou?r(ed)?",
        _recoloured,
    ),
    Fault(
        "mismatched_part",
        "A part belongs to another variant of the product.",
        r"mismatch\w*",
        _replaced,
        Precedent.never_combines,
    ),
)
