"""Outlining the defect on a photo that is known to have one, from good photos alone."""

import math
from collections.abc import Iterable, Iterator
from itertools import product

import cv2
import numpy as np
import torch
from rich.progress import Progress

from mirage_ds.arrays import blur
from mirage_ds.detector.backbone import Backbone
from mirage_ds.detector.checks.base import FOLDS, Lesson, Origin, Seen, View
from mirage_ds.detector.checks.surface.bank import Bank
from mirage_ds.detector.checks.surface.variation import Variation
from mirage_ds.detector.framing import PATCH, PATCHES, Framing, choose_framing
from mirage_ds.detector.network import look
from mirage_ds.masks.backbones.inference import streamlined
from mirage_ds.morphology import filled, grown, morph, pieces, resize_mask
from mirage_ds.runtime import one_thread_each
from mirage_ds.types import Mask, Pixels

FEWEST_PHOTOS = FOLDS
_CLEAR = 0.9
"""A region is clear if it is stranger than the strangest spot of this share of the good photos."""
_EDGE, _WIDER = 0.85, 0.8
"""A region ends where the heat falls to this share of its peak. A finer outline is sought in a wider one."""
_SMALL = 12 * PATCH**2


class Drafter:
    """It runs on the CPU, so that a GPU changes no label."""

    def __init__(self, good: Iterable[Pixels], shape: tuple[int, int]) -> None:
        """`shape` is that of a typical photo."""
        self._framing: Framing = choose_framing(shape, 5 * math.sqrt(math.prod(shape) / PATCH**2 / PATCHES))
        self._backbone = streamlined(Backbone(self._framing.tile), "cpu")
        views = one_thread_each(self._see, [self._framing.resized(photo) for photo in good])
        seen = [Seen(view, Origin(number, number % FOLDS)) for number, view in enumerate(views)]
        lesson = Lesson("", seen, [], [], [], np.random.default_rng(0), "cpu", Progress(disable=True))
        self._bank = Bank.fit(seen, lesson.rng, "cpu")
        self._variation = Variation.fit(self._bank, lesson)
        self._peaks = one_thread_each(lambda it: float(self._surprise(it.view, it.origin).max()), seen)

    def draft(self, photo: Pixels) -> Mask | None:
        """None where nothing stands out more than it does on good parts."""
        heat, peak = self.heat(photo)
        if peak <= np.quantile(self._peaks, _CLEAR):
            return None
        tight = _standing_out(self._framing.resized(photo), _hottest(heat, _WIDER))
        return resize_mask(_hottest(heat, _EDGE) if tight is None else tight, photo.shape)

    def heat(self, photo: Pixels) -> tuple[np.ndarray, float]:
        """At the model's size, from four looks that are half a patch apart; and the highest of the first."""
        pixels, shifts = self._framing.resized(photo), list(product((0, PATCH // 2), (0, PATCH // 2)))

        def shifted(shift: tuple[int, int]) -> np.ndarray:
            return self._surprise(self._see(_moved(pixels, shift)), None)

        maps = one_thread_each(shifted, shifts)

        def back() -> Iterator[np.ndarray]:
            for (x, y), each in zip(shifts, maps, strict=True):
                yield _moved(cv2.resize(each, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC), (-x, -y))

        return np.mean(list(back()), axis=0), float(maps[0].max())

    def _see(self, pixels: Pixels) -> View:
        with torch.no_grad():
            return look(torch.tensor(pixels).permute(2, 0, 1)[None], self._framing, self._backbone)

    def _surprise(self, view: View, origin: Origin | None) -> np.ndarray:
        found = self._bank(view.patches.flatten(0, 1), [origin.part] if origin else ())
        return np.asarray(self._variation(*found, origin)[0].reshape(view.patches.shape[:2]).numpy())


def _moved(picture: np.ndarray, shift: tuple[int, int]) -> np.ndarray:
    motion = np.c_[np.eye(2), shift]
    return np.asarray(cv2.warpAffine(picture, motion, picture.shape[1::-1], borderMode=cv2.BORDER_REFLECT))


def _hottest(heat: np.ndarray, edge: float) -> Mask:
    """The strongest region, and those nearly as strong."""
    share = heat / heat.max()
    labels, _ = pieces(share > edge)
    return filled(np.isin(labels, labels[share > (1 + edge) / 2]))


def _standing_out(pixels: Pixels, region: Mask) -> Mask | None:
    """Patches are too coarse for a small mark. These are its pixels, if they stand out from all around it."""
    if region.sum() > _SMALL or not (ring := grown(region, PATCH) & ~region).any():
        return None
    ground = cv2.medianBlur(pixels, max(9, 2 * int(0.75 * math.sqrt(region.sum())) + 1))
    contrast = np.linalg.norm(blur(pixels.astype(np.float32), 1) - ground, axis=2)
    top, usual = np.quantile(contrast[region], 0.99), np.quantile(contrast[ring], 0.95)
    if top <= 1.5 * usual:
        return None
    labels, _ = pieces(region & (contrast > max(0.3 * top, usual)))
    return filled(morph(np.isin(labels, labels[region & (contrast > 0.8 * top)]), cv2.MORPH_CLOSE, 4))
