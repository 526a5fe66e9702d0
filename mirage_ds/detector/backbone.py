"""The frozen network that describes the patches of a tile."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from mirage_ds.masks.backbones.loading import loading
from mirage_ds.masks.backbones.pretrained import DINO, pretrained

LAYERS = (4, 6, 8, 10, 12)
"""Their sum tells how a patch looks. The last alone tells what it is a part of."""
WIDTH = 384
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def normalised(pixels: Tensor) -> Tensor:
    """Pictures x 3 x height x width, from RGB levels to the scale of pretrained networks."""
    mean, std = (255 * torch.tensor(each, device=pixels.device)[:, None, None] for each in (_MEAN, _STD))
    return (pixels.float() - mean) / std


class Backbone(nn.Module):
    """DINOv2 for tiles of one `grid` of patches: from their RGB levels to rows x columns x features each.

    The features are `View.patches`, then `View.parts`.
    """

    places: Tensor
    # Rounding in the first block's MLP would cause most of the error of int8.
    exact = "blocks.0.mlp"

    def __init__(self, grid: Sequence[int]) -> None:
        from transformers import Dinov2Model

        super().__init__()
        with loading(DINO, "The detector", ""):
            network = pretrained(Dinov2Model, DINO)
        self.grid, self.size = list(grid), [length * network.config.patch_size for length in grid]
        self.first, self.embed = network.embeddings.cls_token, network.embeddings.patch_embeddings
        self.blocks, self.last = network.encoder.layer, network.layernorm
        tokens = torch.empty(1, grid[0] * grid[1] + 1, WIDTH)
        self.register_buffer("places", network.embeddings.interpolate_pos_encoding(tokens, *self.size).data)
        self.eval().requires_grad_(False)

    def forward(self, tiles: Tensor) -> Tensor:
        patches = self.embed(functional.interpolate(normalised(tiles), self.size, mode="bilinear"))
        tokens, layers = torch.cat([self.first.expand(len(tiles), -1, -1), patches], 1) + self.places, []
        for number, block in enumerate(self.blocks, 1):
            tokens = block(tokens)
            if number in LAYERS:
                layers.append(functional.layer_norm(tokens, [WIDTH], torch.ones_like(self.first[0, 0])))
        both = [
            each / each.square().sum(2, keepdim=True).sqrt()
            for each in (sum(layers[1:], layers[0]), self.last(tokens))
        ]
        return torch.cat(both, 2)[:, 1:].unflatten(1, self.grid)
