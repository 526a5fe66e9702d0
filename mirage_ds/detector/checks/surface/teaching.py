"""Training one head on crops of the samples and of the good photos."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from mirage_ds.detector.checks.surface.heads import CHANNELS, GAIN, OFFSET, SIGNED, Heads, enlarged
from mirage_ds.detector.framing import CELLS, POINTS, Window, scaled

STEPS = 400
_CROP, _DEFECT_CROPS, _GOOD_CROPS = 8, 10, 6
"""The side of a crop in patches, and how many of each kind make a batch."""
_RATE, _WARM_UP, _DROPOUT, _FADE = 8e-3, 15, 0.25, 0.75


@dataclass(frozen=True)
class Maps:
    """What the heads are told about a photo or a tile. Each is rows x columns x channels, as float16."""

    evidence: Tensor
    cells: Tensor
    mask: Tensor | None = None
    source: "Maps | None" = None
    """For a sample, the same part of its source photo."""

    def cut(self, window: Window) -> "Maps":
        """`window` is in patches."""
        return Maps(
            self.evidence[window],
            self.cells[scaled(window, CELLS)],
            None if self.mask is None else self.mask[scaled(window, POINTS)],
            self.source and self.source.cut(window),
        )


@dataclass(frozen=True)
class _Pool:
    """Maps to cut crops from."""

    maps: Sequence[Maps]
    odds: np.ndarray
    spots: list[np.ndarray]
    """For each, the numbers of the patches that a crop should hold."""

    def crops(self, count: int, side: np.ndarray, rng: np.random.Generator) -> Iterator[Maps]:
        for number in rng.choice(len(self.maps), count, p=self.odds / self.odds.sum()):
            maps, spots = self.maps[number], self.spots[number]
            grid = maps.evidence.shape[:2]
            corner = np.unravel_index(spots[rng.integers(len(spots))], grid) - rng.integers(1, _CROP - 1, 2)
            top, left = corner.clip(0, grid - side).tolist()
            yield maps.cut((slice(top, top + side[0]), slice(left, left + side[1])))


def train_head(
    defective: Sequence[Maps], good: Sequence[Maps], seed: int, device: str, on_step: Callable[[], None]
) -> Heads:
    rng, pools = np.random.default_rng(seed), (_defect_pool(defective), _good_pool(good))
    side = np.minimum(defective[0].evidence.shape[:2], _CROP)
    head = Heads.untrained(seed).to(device).to(memory_format=torch.channels_last)
    weights = [values.requires_grad_() for values in head.buffers()]
    optimizer = torch.optim.AdamW(weights, weight_decay=0.05, fused=True)
    # Drawing these for each step would take a fifth of its time.
    kept = rng.random((128, *side, CHANNELS - 2), np.float32) > _DROPOUT
    dropouts = torch.from_numpy(kept).to(device).permute(0, 3, 1, 2) / (1 - _DROPOUT)
    # The residual's direction shows the painter's hand. Half of the crops must do with its size alone.
    dropouts[::2, :SIGNED] = 0
    dropouts[1::2, :SIGNED] *= 2

    def batch(crops: Sequence[Maps], part: str) -> Tensor:
        return torch.stack([getattr(crop, part) for crop in crops]).to(device).float().permute(0, 3, 1, 2)

    for step in range(STEPS):
        optimizer.param_groups[0]["lr"] = _RATE * min((step + 1) / _WARM_UP, 1 - step / STEPS)
        samples = list(pools[0].crops(_DEFECT_CROPS, side, rng))
        crops = [*samples, *pools[1].crops(_GOOD_CROPS, side, rng)]
        evidence, cells = batch(crops, "evidence"), batch(crops, "cells")
        masks = functional.pad(batch(samples, "mask"), [0, 0, 0, 0, 0, 0, 0, _GOOD_CROPS])
        # A sample is faded towards its source photo, to teach fainter defects too.
        fades = torch.from_numpy(_FADE * rng.random((_DEFECT_CROPS, 1, 1, 1), np.float32)).to(device)
        for maps, part in ((evidence, "evidence"), (cells, "cells")):
            maps[:_DEFECT_CROPS].lerp_(batch([crop.source or crop for crop in samples], part), fades)
        dropout = dropouts[(start := rng.integers(len(dropouts) - len(masks))) : start + len(masks)]
        logits = head(evidence, cells, dropout) + enlarged(GAIN * (evidence[:, :1] - OFFSET), POINTS)
        _loss(logits, masks).backward()
        optimizer.step()
        optimizer.zero_grad()
        on_step()
    return head


def _defect_pool(samples: Sequence[Maps]) -> _Pool:
    """Small defects are drawn more often: the plain distance already finds the large ones."""
    masks = [maps.mask.float().numpy() for maps in samples if maps.mask is not None]
    areas = np.array([mask.sum() for mask in masks]) / POINTS**2
    hit = [mask.reshape(len(mask) // POINTS, POINTS, -1, POINTS).any(axis=(1, 3)) for mask in masks]
    return _Pool(samples, areas.clip(1) ** -0.25, [np.flatnonzero(each) for each in hit])


def _good_pool(photos: Sequence[Maps]) -> _Pool:
    """Half of the crops hold one of the photo's most surprising patches, where false alarms come from."""
    ranked = [np.argsort(-maps.evidence[..., 0].numpy(), axis=None) for maps in photos]
    spots = [np.concatenate([each, np.resize(each[: len(each) // 28 + 1], len(each))]) for each in ranked]
    return _Pool(photos, np.ones(len(photos)), spots)


def _loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy plus Dice for each crop, so that a speck counts as much as a large stain."""
    found = logits.sigmoid()
    dice = (2 * (found * masks).sum((1, 2, 3)) + 1) / ((found + masks).sum((1, 2, 3)) + 1)
    # This term has the gradient of the cross-entropy, without its costly logarithms.
    return ((found.detach() - masks) * logits).mean() - dice.mean()
