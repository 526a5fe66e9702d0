"""The default masker: pixel, ResNet and DINOv2 differences, fused."""

from collections.abc import Sequence

import numpy as np

from mirage_ds.masks.arrays import blur, resize, shrink
from mirage_ds.masks.backbones import ConvNet, Dinov2
from mirage_ds.masks.evidence import feature_maps, pixel_maps
from mirage_ds.masks.loading import loading
from mirage_ds.masks.masker import Pair
from mirage_ds.types import Heatmap

DINO, RESNET = "facebook/dinov2-small", "timm/resnet18.a1_in1k"
WORKING_SIDE = 448


def reduced(pair: Pair, side: float) -> Pair:
    valid = shrink(pair.valid.astype(np.uint8), side) > 0
    return Pair(shrink(pair.source, side), shrink(pair.edited, side), valid)


def default_branches(device: str) -> tuple[Dinov2, ConvNet]:
    with loading(DINO):
        dino = Dinov2(DINO, device, side=336, blocks=(3, 6))
    with loading(RESNET):
        return dino, ConvNet(RESNET, device, side=WORKING_SIDE, stages=(0, 1, 2))


class Detector:
    def __init__(self, device: str, branches: Sequence = ()) -> None:
        self.branches = branches

    def heatmaps(self, pairs: Sequence[Pair]) -> list[Heatmap]:
        found = []
        for pair in pairs:
            small = reduced(pair, WORKING_SIDE)
            maps = pixel_maps(small)
            score = blur(np.maximum(np.abs(maps[2]), maps[4]) + maps[6].clip(0), 1.5)
            if self.branches:
                layers = [d for branch in self.branches for d in branch.differences([small])[0]]
                score = 0.6 * score + resize(feature_maps(layers, score.shape)[::2].mean(axis=0), score.shape)
            heat = 1 / (1 + np.exp(3 * (2 - score))) * (score.max() > 2.8)
            found.append(resize(heat, pair.valid.shape) * pair.valid)
        return found


class LearnedMasker(Detector):
    name = f"{DINO}+{RESNET}"

    def __init__(self, device: str) -> None:
        super().__init__(device, default_branches(device))
