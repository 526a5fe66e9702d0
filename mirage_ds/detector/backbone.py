"""The frozen network that describes the patches of a tile."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from mirage_ds.masks.backbones.dino import PATCH, WIDTH, Dino, normalised
from mirage_ds.masks.backbones.loading import loading
from mirage_ds.masks.backbones.pretrained import DINO

LAYERS = (4, 6, 8, 10, 12)
"""Their sum tells how a patch looks. The last alone tells what it is a part of."""


class Backbone(nn.Module):
    """DINOv2 for tiles of one `grid` of patches: from their RGB levels to rows x columns x features each.

    The features are `View.patches`, then `View.parts`.
    """

    places: Tensor
    # Rounding in the first block's MLP would cause most of the error of int8.
    exact = "blocks.0.mlp"

    def __init__(self, grid: Sequence[int]) -> None:
        super().__init__()
        with loading(DINO, "The detector", ""):
            self.dino = Dino()
        self.grid, self.size = list(grid), [length * PATCH for length in grid]
        self.register_buffer("places", self.dino.places(grid))

    def forward(self, tiles: Tensor) -> Tensor:
        found = self.dino.layers(
            functional.interpolate(normalised(tiles), self.size, mode="bilinear"), self.places
        )
        ones = torch.ones_like(self.places[0, 0])
        layers = [functional.layer_norm(found[number - 1], [WIDTH], ones) for number in LAYERS]
        both = [
            each / each.square().sum(2, keepdim=True).sqrt()
            for each in (sum(layers[1:], layers[0]), self.dino.last(found[-1]))
        ]
        return torch.cat(both, 2)[:, 1:].unflatten(1, self.grid)
