"""Drawn products that are made of parts, and faults in which every part is sound."""

import cv2
import numpy as np

from mirage_ds.arrays import blur, smooth_noise, to_pixels

SIDE = 384


def _shot(drawing, rng, mask, turn=0.0, shift=0.0):
    motion = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), turn + rng.uniform(-1, 1), 1)
    motion[:, 2] += rng.normal(shift, 3, 2)
    photo, mask = (
        cv2.warpAffine(it, motion, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE) for it in (drawing, mask)
    )
    light = rng.normal(1, 0.02) + 0.01 * smooth_noise((SIDE, SIDE), 6, rng)[..., None]
    return to_pixels(blur(photo * light, 0.7) + rng.normal(0, 2, photo.shape)), mask > 0


def _screw(drawing, centre, rng):
    slot = np.rint(9 * np.array([np.cos(angle := rng.uniform(0, np.pi)), np.sin(angle)])).astype(int)
    cv2.circle(drawing, centre, 14, (190, 190, 200), -1, cv2.LINE_AA)
    cv2.line(drawing, centre - slot, centre + slot, (60, 60, 70), 3, cv2.LINE_AA)


def board(seed, fault=None, **nudge):
    """A green board with four screws, a chip and a red and a blue cap, and the mask of its fault."""
    rng, mask = np.random.default_rng(seed), np.zeros((SIDE, SIDE), np.uint8)
    drawing = np.full((SIDE, SIDE, 3), 70, np.uint8)
    cv2.rectangle(drawing, (72, 84), (312, 300), (30, 120, 60), -1)
    screws = [np.array(it) for it in ((100, 112), (284, 112), (100, 272), (284, 272))]
    if fault in ("missing", "doubled", "misplaced"):
        chosen = screws[number := rng.integers(4)]
        beside = chosen + np.sign(SIDE / 2 - chosen).astype(int) * [56, 0]
        screws[number : number + 1] = {"missing": [], "doubled": [chosen, beside], "misplaced": [beside]}[
            fault
        ]
        for place in {"missing": [chosen], "doubled": [beside], "misplaced": [chosen, beside]}[fault]:
            cv2.circle(mask, place, 14, 1, -1)
    for centre in screws:
        _screw(drawing, centre, rng)
    cv2.rectangle(drawing, (160, 165), (224, 219), (25, 25, 25), -1)
    red, blue, yellow = (200, 40, 40), (50, 70, 200), (200, 170, 40)
    caps = {"exchanged": (blue, red), "recoloured": (yellow, blue)}.get(fault, (red, blue))
    for x, colour, usual in zip((112, 272), caps, (red, blue), strict=True):
        cv2.circle(drawing, (x, 192), 24, colour, -1, cv2.LINE_AA)
        cv2.circle(mask, (x, 192), 24, 1, -1) if colour != usual else None
    return _shot(drawing, rng, mask, **nudge)


def bag(seed, fault=None):
    """Three screws and two brass rings that lie anywhere."""
    rng, mask = np.random.default_rng(seed), np.zeros((SIDE, SIDE), np.uint8)
    drawing = np.full((SIDE, SIDE, 3), 70, np.uint8)
    places = 72 + 80 * np.stack(np.divmod(rng.permutation(16), 4), 1) + rng.integers(-12, 13, (16, 2))
    counts = np.array([3, 2])
    counts[seed % 2] += {None: 0, "missing": -1, "doubled": 1}[fault]
    for centre in places[: counts[0]]:
        _screw(drawing, centre, rng)
    for centre in places[8 : 8 + counts[1]]:
        cv2.circle(drawing, centre, 20, (200, 160, 60), 10, cv2.LINE_AA)
    return _shot(drawing, rng, mask)


def figure(seed, legs=None):
    """A toy in one of two outfits, unless its `legs` are chosen apart."""
    rng, drawing = np.random.default_rng(seed), np.full((SIDE, SIDE, 3), (205, 205, 200), np.uint8)
    shirt, skin = [(200, 30, 30), (30, 140, 60)][seed % 2], (235, 195, 40)
    cv2.rectangle(
        drawing,
        (156, 215),
        (228, 320),
        [(30, 40, 150), (70, 45, 25)][(seed if legs is None else legs) % 2],
        -1,
    )
    cv2.fillPoly(drawing, [np.array([(154, 125), (230, 125), (242, 214), (142, 214)])], shirt)
    cv2.ellipse(drawing, (192, 92), (30, 34), 0, 0, 360, skin, -1, cv2.LINE_AA)
    cv2.ellipse(drawing, (192, 100), (13, 9), 0, 20, 160, (20, 20, 20), 2, cv2.LINE_AA)
    for side in (-1, 1):
        cv2.line(drawing, (192 + side * 46, 138), (192 + side * 84, 170), shirt, 20, cv2.LINE_AA)
        cv2.circle(drawing, (192 + side * 100, 183), 14, skin, -1, cv2.LINE_AA)
        cv2.circle(drawing, (192 + side * 11, 84), 4, (20, 20, 20), -1, cv2.LINE_AA)
    return _shot(drawing, rng, np.zeros((SIDE, SIDE), np.uint8))
