"""The small network that the defect samples train. It is the only part of the detector that needs torch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from mirage_ds.detector.evidence import CHANNELS, DETAILS
from mirage_ds.detector.framing import CELLS, POINTS
from mirage_ds.detector.heat import GAIN, OFFSET, HeadWeights
from mirage_ds.detector.seeing import Tile

STEPS = 500
_WIDTH, _FINE_WIDTH = 32, 16
_CROP, _DEFECT_CROPS, _GOOD_CROPS = 10, 10, 6
"""The side of a crop in patches, and how many of each kind make a batch."""
_RATE, _WARM_UP, _DROPOUT, _FADE = 8e-3, 15, 0.25, 0.5


class Head(nn.Module):
    """Weighs each patch with its surroundings, then outlines the defect on the cells."""

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.patches, self.surprise = nn.Conv2d(CHANNELS - 2, _WIDTH, 1), nn.Conv2d(2, _WIDTH, 1)
        self.context = nn.ModuleList(nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1) for _ in range(2))
        self.narrow, self.cells = (
            nn.Conv2d(_WIDTH, _FINE_WIDTH, 1),
            nn.Conv2d(DETAILS, _FINE_WIDTH, 3, padding=1),
        )
        self.outline = nn.Conv2d(_FINE_WIDTH, _FINE_WIDTH, 3, padding=2, dilation=2)
        self.logit = nn.Conv2d(_FINE_WIDTH, (POINTS // CELLS) ** 2, 1)
        # Heads train side by side in threads, so they cannot share torch's own generator.
        generator = torch.Generator().manual_seed(seed)
        for layer in (each for each in self.modules() if isinstance(each, nn.Conv2d)):
            bound = 0 if layer is self.logit else layer.weight[0].numel() ** -0.5
            for values in layer.parameters():
                nn.init.uniform_(values, -bound, bound, generator)

    def forward(self, evidence: Tensor, cells: Tensor, dropout: Tensor | float = 1.0) -> Tensor:
        coarse = self.patches(evidence[:, 2:] * dropout).relu() + self.surprise(evidence[:, :2])
        for layer in self.context:
            coarse = coarse + layer(coarse).relu()
        fine = (_enlarged(self.narrow(coarse), CELLS) + self.cells(cells)).relu()
        return functional.pixel_shuffle(self.logit(fine + self.outline(fine).relu()), POINTS // CELLS)

    def weights(self) -> HeadWeights:
        return {name: values.cpu().numpy() for name, values in self.state_dict().items()}


@dataclass(frozen=True)
class _Pool:
    """Tiles to cut crops from."""

    tiles: Sequence[Tile]
    odds: np.ndarray
    spots: list[np.ndarray]
    """For each tile, the numbers of the patches that a crop should hold."""

    def crops(self, count: int, rng: np.random.Generator) -> list[list[Tensor]]:
        chosen = rng.choice(len(self.tiles), count, p=self.odds / self.odds.sum())
        return [_crop(self.tiles[number], rng.choice(self.spots[number]), rng) for number in chosen]


def train_head(
    defective: Sequence[Tile], good: Sequence[Tile], seed: int, device: str, on_step: Callable[[], None]
) -> HeadWeights:
    rng, pools = np.random.default_rng(seed), (_defect_pool(defective), _good_pool(good))
    head = Head(seed).to(device).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=0.05, fused=True)
    # Drawing these for each step would take a fifth of its time.
    kept = rng.random((128, _CROP, _CROP, CHANNELS - 2), np.float32) > _DROPOUT
    dropouts = torch.from_numpy(kept).to(device).permute(0, 3, 1, 2) / (1 - _DROPOUT)
    for step in range(STEPS):
        optimizer.param_groups[0]["lr"] = _RATE * min((step + 1) / _WARM_UP, 1 - step / STEPS)
        crops = pools[0].crops(_DEFECT_CROPS, rng) + pools[1].crops(_GOOD_CROPS, rng)
        evidence, cells, masks = (
            torch.stack(part).to(device).permute(0, 3, 1, 2) for part in zip(*crops, strict=True)
        )
        dropout = dropouts[(start := rng.integers(len(dropouts) - len(crops))) : start + len(crops)]
        logits = head(evidence, cells, dropout) + _enlarged(GAIN * (evidence[:, :1] - OFFSET), POINTS)
        _loss(logits, masks).backward()
        optimizer.step()
        optimizer.zero_grad()
        on_step()
    return head.weights()


def _defect_pool(tiles: Sequence[Tile]) -> _Pool:
    """Small defects are drawn more often: the plain distance already finds the large ones."""
    areas = np.array([tile.mask.sum(dtype=np.float32) for tile in tiles]) / POINTS**2
    hit = [tile.mask.reshape(len(tile.evidence), POINTS, -1, POINTS).any(axis=(1, 3)) for tile in tiles]
    return _Pool(tiles, areas.clip(1) ** -0.25, [np.flatnonzero(each) for each in hit])


def _good_pool(tiles: Sequence[Tile]) -> _Pool:
    """Half of the crops hold one of the tile's most surprising patches, where false alarms come from."""
    ranked = [np.argsort(-tile.evidence[..., 0], axis=None) for tile in tiles]
    spots = [np.concatenate([each, np.resize(each[:16], len(each))]) for each in ranked]
    return _Pool(tiles, np.ones(len(tiles)), spots)


def _crop(tile: Tile, spot: int, rng: np.random.Generator) -> list[Tensor]:
    """Evidence, cells and mask. A sample is faded towards its source photo, to teach fainter defects too."""
    grid = np.array(tile.evidence.shape[:2])
    corner = (np.unravel_index(spot, grid) - rng.integers(1, _CROP - 1, 2)).clip(0, (grid - _CROP).clip(0))

    def cut(maps: np.ndarray) -> Tensor:
        unit = len(maps) // grid[0]
        (top, left), side = corner * unit, _CROP * unit
        found = torch.from_numpy(maps[top : top + side, left : left + side]).float()
        missing = [0, 0, 0, side - found.shape[1], 0, side - found.shape[0]]
        return functional.pad(found, missing) if any(missing) else found

    evidence, cells = cut(tile.evidence), cut(tile.cells)
    if tile.source:
        fade = rng.uniform(0, _FADE)
        evidence.lerp_(cut(tile.source.evidence), fade)
        cells.lerp_(cut(tile.source.cells), fade)
    return [evidence, cells, cut(tile.mask)]


def _loss(logits: Tensor, masks: Tensor) -> Tensor:
    """Cross-entropy plus Dice for each crop, so that a speck counts as much as a large stain."""
    found = logits.sigmoid()
    dice = (2 * (found * masks).sum((1, 2, 3)) + 1) / ((found + masks).sum((1, 2, 3)) + 1)
    return functional.binary_cross_entropy_with_logits(logits, masks) + 1 - dice.mean()


def _enlarged(maps: Tensor, factor: int) -> Tensor:
    return functional.interpolate(maps, scale_factor=factor, mode="bilinear")
