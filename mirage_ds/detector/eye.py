"""Describing the dataset's photos: by the int8 graph that is shipped or, on a GPU, by the module itself."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from mirage_ds.arrays import resize
from mirage_ds.detector.backbone import Backbone
from mirage_ds.detector.checks.base import View
from mirage_ds.detector.framing import PATCH, POINTS, Framing, Window, scaled
from mirage_ds.detector.graphs import backbone_graph
from mirage_ds.detector.network import look
from mirage_ds.detector.session import open_session
from mirage_ds.types import Mask, Pixels


class Eye:
    def __init__(self, framing: Framing, device: str) -> None:
        self._framing, self._device, backbone = framing, device, Backbone(framing.tile)
        self.graph = backbone_graph(backbone)
        self._session = open_session(self.graph.SerializeToString())
        self._backbone = None if device == "cpu" else backbone.to(device)

    @property
    def is_shipped(self) -> bool:
        """Whether it sees by default as the shipped file does."""
        return self._backbone is None

    def see(self, photo: Pixels, *, as_shipped: bool = False) -> View:
        return look(self._pixels(photo), self._framing, self._shipped if as_shipped else self._describe)

    def see_defect(self, photo: Pixels, mask: Mask) -> tuple[View, Tensor, Window]:
        """The tile that holds most of the mask, the defect's share of its points, and its patches' window."""
        share = resize(mask.astype(np.float32), tuple(POINTS * length for length in self._framing.grid))
        share /= share.max() or 1  # A defect that is smaller than a point still marks one fully.
        window = max(self._framing.windows, key=lambda each: share[scaled(each, POINTS)].sum())
        rows, columns = scaled(window, PATCH)
        tile, points = self._pixels(photo)[..., rows, columns].clone(), share[scaled(window, POINTS)]
        return (
            View(tile, *self._describe(tile)[0].chunk(2, 2)),
            torch.from_numpy(points)[..., None].half(),
            window,
        )

    def _pixels(self, photo: Pixels) -> Tensor:
        return torch.from_numpy(self._framing.resized(photo)).permute(2, 0, 1)[None]

    def _describe(self, tiles: Tensor) -> Tensor:
        return self._backbone(tiles.to(self._device)).half().cpu() if self._backbone else self._shipped(tiles)

    def _shipped(self, tiles: Tensor) -> Tensor:
        runs = (self._session.run(None, {"tile": tile[None].astype(np.float32)}) for tile in tiles.numpy())
        return torch.from_numpy(np.concatenate([patches for (patches,) in runs]).astype(np.float16))


@lru_cache(1)
def eye_for(framing: Framing, device: str) -> Eye:
    """Making one takes seconds, and a dataset's categories often have photos of one size."""
    return Eye(framing, device)
