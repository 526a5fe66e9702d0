"""The default masker: pixel, ResNet and DINOv2 differences, fused by a small network."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch

from mirage_ds.masks.arrays import Floats, resize, shrink, side_of
from mirage_ds.masks.backbones import ConvNet, Dinov2
from mirage_ds.masks.branch import Branch
from mirage_ds.masks.closeups import close_ups, grow, sharpen
from mirage_ds.masks.evidence import FEATURE_MAPS, FEATURE_STRIDE, feature_maps, pixel_maps
from mirage_ds.masks.fusion import load_fusion
from mirage_ds.masks.loading import loading
from mirage_ds.masks.masker import Pair
from mirage_ds.types import Heatmap

DINO, RESNET = "facebook/dinov2-small", "timm/resnet18.a1_in1k"
WORKING_SIDE = 448
FAINT, SURE = 0.1, 0.9
"""A region of probabilities above FAINT counts only if some of it reaches SURE."""


def default_branches(device: str) -> tuple[Dinov2, ConvNet]:
    with loading(DINO):
        dino = Dinov2(DINO, device, side=336, blocks=(3, 6))
    with loading(RESNET):
        return dino, ConvNet(RESNET, device, side=WORKING_SIDE, stages=(0, 1, 2))


def reduced(pair: Pair) -> Pair:
    source, edited, valid = (
        shrink(p, WORKING_SIDE) for p in (pair.source, pair.edited, pair.valid.view(np.uint8))
    )
    return Pair(source, edited, valid > 0)


def confirmed(probability: Floats) -> Heatmap:
    """Zero except in regions with a sure core, so that an unchanged pair is empty at any threshold."""
    count, labels = cv2.connectedComponents((probability > FAINT).view(np.uint8))
    kept = np.bincount(labels[probability >= SURE], minlength=count) > 0
    return probability * kept[labels]


class Detector:
    """The fusion network. Without branches it judges from pixels alone and needs no pretrained model."""

    def __init__(self, device: str, branches: Sequence[Branch] = ()) -> None:
        self.device, self.branches, self.fusion = device, branches, load_fusion(device)

    def heatmaps(self, pairs: Sequence[Pair]) -> list[Heatmap]:
        overviews = [reduced(pair) for pair in pairs]
        measured = [branch.differences(overviews) for branch in self.branches]
        heatmaps = []
        for index, (pair, overview) in enumerate(zip(pairs, overviews, strict=True)):
            distances = [layer for branch in measured for layer in branch[index]]
            heatmaps.append(self._enlarge(confirmed(self.probability(overview, distances)), pair))
        return heatmaps

    def probability(self, pair: Pair, distances: Sequence[Floats] = ()) -> Floats:
        height, width = pair.valid.shape
        down, across = (length + -length % self.fusion.STRIDE for length in (height, width))
        grid = down // FEATURE_STRIDE, across // FEATURE_STRIDE
        features = feature_maps(distances, (height, width)) if distances else np.zeros((FEATURE_MAPS, *grid))
        inputs = self._tensor(pixel_maps(pair), down, across), self._tensor(features, *grid)
        with torch.inference_mode():
            logits = self.fusion(*inputs)[0, :height, :width].cpu().numpy()
        # numpy's, because torch's sigmoid rounds differently where its threads divide the work.
        return np.asarray(0.5 + 0.5 * np.tanh(logits / 2)) * pair.valid

    def _tensor(self, maps: Floats, height: int, width: int) -> torch.Tensor:
        padded = np.pad(maps, ((0, 0), (0, height - maps.shape[1]), (0, width - maps.shape[2])), "reflect")
        return torch.from_numpy(padded)[None].to(
            self.device, torch.float32, memory_format=torch.channels_last
        )

    def _enlarge(self, overview: Heatmap, pair: Pair) -> Heatmap:
        """The heatmap at the photo's size, with small and thin marks judged again at that size."""
        heatmap = resize(overview, pair.valid.shape)
        scale = side_of(pair.valid.shape) / WORKING_SIDE
        if scale > 1.25:
            wide = grow(~grow(overview < 0.5, 3), 6)
            settled = resize(wide.view(np.uint8), pair.valid.shape) > 0
            for view in close_ups(pair, settled):
                fine = confirmed(self.probability(view.pair))[view.core]
                heatmap[view.cell] = sharpen(heatmap[view.cell], fine, settled[view.cell], scale)
        return heatmap * pair.valid


class LearnedMasker(Detector):
    name = f"{DINO}+{RESNET}"

    def __init__(self, device: str) -> None:
        super().__init__(device, default_branches(device))
