"""DINOv2-small straight from its weights. Importing transformers would take longer than a build needs it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import cast

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from mirage_ds.masks.backbones.pretrained import DINO, REVISIONS

WIDTH, PATCH = 384, 14
_HEADS, _BLOCKS = 6, 12
_MEAN, _STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def normalised(pixels: Tensor) -> Tensor:
    """Pictures x 3 x height x width, from RGB levels to the scale of pretrained networks."""
    mean, std = (255 * torch.tensor(each, device=pixels.device)[:, None, None] for each in (_MEAN, _STD))
    return (pixels.float() - mean) / std


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, 1e-6), nn.LayerNorm(WIDTH, 1e-6)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH))
        self.gelu: Callable[[Tensor], Tensor] = functional.gelu

    def forward(self, tokens: Tensor) -> Tensor:
        heads = (
            it.unflatten(2, (_HEADS, -1)).transpose(1, 2) for it in self.qkv(self.norm1(tokens)).chunk(3, 2)
        )
        mixed = functional.scaled_dot_product_attention(next(heads), next(heads), next(heads))
        tokens = tokens + self.out(mixed.transpose(1, 2).flatten(2))
        return tokens + self.mlp[1](self.gelu(self.mlp[0](self.norm2(tokens))))


class Dino(nn.Module):
    first: Tensor
    table: Tensor

    def __init__(self) -> None:
        super().__init__()
        stored = load_file(hf_hub_download(DINO, "model.safetensors", revision=REVISIONS[DINO]))
        with torch.random.fork_rng(devices=[]):
            self.embed, self.last = nn.Conv2d(3, WIDTH, PATCH, PATCH), nn.LayerNorm(WIDTH, 1e-6)
            self.blocks = nn.ModuleList(_Block() for _ in range(_BLOCKS))
        self.load_state_dict(dict(_weights(stored)), assign=True)
        self.register_buffer("first", stored["embeddings.cls_token"])
        self.register_buffer("table", stored["embeddings.position_embeddings"])
        self.eval().requires_grad_(False)

    def spell_out_gelu(self) -> None:
        """OpenCV crashes on the order in which the exporter does that."""
        for block in cast(Iterable[_Block], self.blocks):
            block.gelu = lambda values: values * 0.5 * (1.0 + torch.erf(values / 2**0.5))

    def places(self, grid: Sequence[int]) -> Tensor:
        """What tells each token where it lies, in a picture of so many rows and columns of patches."""
        square = self.table[:, 1:].unflatten(1, (37, 37)).permute(0, 3, 1, 2)
        resized = functional.interpolate(square, list(grid), mode="bicubic")
        return torch.cat([self.table[:, :1], resized.flatten(2).transpose(1, 2)], 1)

    def layers(self, pictures: Tensor, places: Tensor) -> list[Tensor]:
        """The tokens of normalised pictures after each block. The first token stands for the whole."""
        patches = self.embed(pictures).flatten(2).transpose(1, 2)
        found = [torch.cat([self.first.expand(len(pictures), -1, -1), patches], 1) + places]
        for block in self.blocks:
            found.append(block(found[-1]))
        return found[1:]


def _weights(stored: Mapping[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
    """The three products of attention become one, and each layer scale joins the product before it."""
    for kind in ("weight", "bias"):
        yield f"embed.{kind}", stored[f"embeddings.patch_embeddings.projection.{kind}"]
        yield f"last.{kind}", stored[f"layernorm.{kind}"]
        for number in range(_BLOCKS):
            own = {key.split(".", 3)[3]: it for key, it in stored.items() if f".layer.{number}." in key}
            first, second = (own[f"layer_scale{n}.lambda1"] for n in (1, 2))
            if kind == "weight":
                first, second = first[:, None], second[:, None]
            block = {
                "norm1": own[f"norm1.{kind}"],
                "qkv": torch.cat(
                    [own[f"attention.attention.{it}.{kind}"] for it in ("query", "key", "value")]
                ),
                "out": first * own[f"attention.output.dense.{kind}"],
                "norm2": own[f"norm2.{kind}"],
                "mlp.0": own[f"mlp.fc1.{kind}"],
                "mlp.1": second * own[f"mlp.fc2.{kind}"],
            }
            yield from ((f"blocks.{number}.{name}.{kind}", values) for name, values in block.items())
