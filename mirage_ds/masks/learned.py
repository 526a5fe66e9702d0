"""The default masker: pixel, ResNet and DINOv2 differences, fused by a small network."""

from collections.abc import Sequence
from itertools import chain

import cv2
import numpy as np
import torch

from mirage_ds.arrays import Floats, Shape, shrink
from mirage_ds.masks.backbones.branch import Branch
from mirage_ds.masks.backbones.inference import batch_size, batches, streamlined, turn_on
from mirage_ds.masks.backbones.loading import loading
from mirage_ds.masks.backbones.pretrained import DINO, ConvNet, Dinov2
from mirage_ds.masks.closeups import Enlargement
from mirage_ds.masks.contrast import gain_for, stretched
from mirage_ds.masks.evidence import FEATURE_MAPS, FEATURE_STRIDE, feature_maps, pixel_maps
from mirage_ds.masks.fusion import Fusion, Opinions
from mirage_ds.types import Heatmap, Mask, Pair

RESNET = "timm/resnet18.a1_in1k"
WORKING_SIDE = 448
FAINT, SURE = 0.1, 0.97
"""A region of probabilities above FAINT counts only if some of it reaches SURE."""


def default_branches(device: str) -> tuple[Dinov2, ConvNet]:
    with loading(DINO):
        dino = Dinov2(DINO, device, side=224, blocks=(3, 6))
    with loading(RESNET):
        resnet = ConvNet(RESNET, device, side=WORKING_SIDE, stages=(0, 1, 2))
    for branch in (dino, resnet):
        streamlined(branch.model, device)
    return dino, resnet


def reduced(pair: Pair) -> Pair:
    """Its pictures are not rounded: in a dark photo, rounding is as large as a faint defect."""
    source, edited = (
        shrink(shrink(p, 4 * WORKING_SIDE).astype(np.float32), WORKING_SIDE)
        for p in (pair.source, pair.edited)
    )
    return Pair(source, edited, shrink(pair.valid.view(np.uint8), WORKING_SIDE) > 0)


def confirmed(probability: Floats, valid: Mask) -> Heatmap:
    """Zero except in regions with a sure core, so that an unchanged pair is empty at any threshold."""
    count, labels = cv2.connectedComponents((probability > FAINT).view(np.uint8))
    # The outermost pixels of an edit are interpolated from too little to prove anything.
    inner = cv2.erode(valid.astype(np.uint8), np.ones((5, 5), np.uint8), borderValue=0) > 0
    kept = np.bincount(labels[inner & (probability >= SURE)], minlength=count) > 0
    return probability * kept[labels]


class Detector:
    """The fusion network. Without branches it judges from pixels alone and needs no pretrained model."""

    def __init__(self, device: str, branches: Sequence[Branch] = ()) -> None:
        self.device, self.branches, self.fusion = torch.device(device), branches, Opinions(device)
        self.batch = batch_size(self.device)

    def heatmaps(self, pairs: Sequence[Pair]) -> list[Heatmap]:
        overviews = [reduced(pair) for pair in pairs]
        gains = [gain_for(overview) for overview in overviews]
        shown = [stretched(*each) for each in zip(overviews, gains, strict=True)]
        measured = [branch.differences(shown) for branch in self.branches]
        distances = [list(chain(*layers)) for layers in zip(*measured, strict=True)]
        coarse = self._judge(overviews, gains, distances)
        found = [Enlargement(*each) for each in zip(coarse, pairs, strict=True)]
        views = [view.pair for each in found for view in each.close_ups]
        gains = [gain for gain, each in zip(gains, found, strict=True) for _ in each.close_ups]
        fine = iter(self._judge(views, gains))
        return [each.heatmap([next(fine) for _ in each.close_ups]) for each in found]

    def _judge(
        self, pairs: Sequence[Pair], gains: Sequence[float], distances: Sequence[Sequence[Floats]] = ()
    ) -> list[Heatmap]:
        """Each pair's heatmap at its own size; from pixels alone where there are no `distances`."""
        sizes = [tuple(length + -length % Fusion.STRIDE for length in pair.valid.shape) for pair in pairs]
        heatmaps = {}
        for chunk in batches(sizes, self.batch):
            size = sizes[chunk[0]]
            grid = tuple(length // FEATURE_STRIDE for length in size)
            pixels = _batch([pixel_maps(pairs[index], gains[index]) for index in chunk], size)
            features = (
                _batch([feature_maps(distances[index], pairs[index].valid.shape) for index in chunk], grid)
                if distances
                else np.zeros((len(chunk), *grid, FEATURE_MAPS), np.float32)
            )
            with turn_on(self.device):
                tensors = (
                    torch.from_numpy(maps).to(self.device).permute(0, 3, 1, 2) for maps in (pixels, features)
                )
                found = self.fusion(*tensors).cpu().numpy()
            for index, logits in zip(chunk, found, strict=True):
                height, width = (valid := pairs[index].valid).shape
                # numpy's sigmoid, because torch's may round differently where its threads divide the work.
                heatmaps[index] = confirmed((0.5 + 0.5 * np.tanh(logits[:height, :width] / 2)) * valid, valid)
        return [heatmaps[index] for index in range(len(pairs))]


def _batch(maps: Sequence[Floats], size: Shape) -> Floats:
    """Mirrored out to one size, with the channels last, which is the faster layout."""
    batch = np.empty((len(maps), *size, maps[0].shape[2]), np.float32)
    for values, padded in zip(maps, batch, strict=True):
        down, across = size[0] - values.shape[0], size[1] - values.shape[1]
        cv2.copyMakeBorder(values, 0, down, 0, across, cv2.BORDER_REFLECT_101, padded)
    return batch


class LearnedMasker(Detector):
    name = f"{DINO}+{RESNET}"
    locks_itself = True

    def __init__(self, device: str) -> None:
        super().__init__(device, default_branches(device))
