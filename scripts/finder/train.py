"""Fit mirage_ds/editors/product/finder.onnx on drawn scenes. It takes 5 GB of memory.

python scripts/finder/train.py OUT.onnx [SCENES STEPS]
"""

import sys

import numpy as np
import torch
from scenes import scene
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, interpolate

from mirage_ds.editors.product.ground import against_ground
from mirage_ds.editors.product.network import CHANNELS, SIDE, features

WIDTHS = (16, 24, 40, 48, 48)
BATCH = 16


def layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 2 + stride, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


class Level(nn.Module):
    """A U-Net from this resolution down. The lowest level sees the whole frame."""

    def __init__(self, inputs: int, widths: tuple[int, ...], outputs: int) -> None:
        super().__init__()
        width, *lower = widths
        self.down = layer(inputs, width, 2)
        if len(widths) < len(WIDTHS):
            self.down.append(layer(width, width))
        self.inner = (
            Level(width, tuple(lower), width)
            if lower
            else nn.Sequential(layer(width, width), layer(width, width))
        )
        self.up = nn.Sequential(layer(width, width), nn.ConvTranspose2d(width, outputs, 2, 2))

    def forward(self, picture: torch.Tensor) -> torch.Tensor:
        here = self.down(picture)
        return self.up(here + self.inner(here))


def batch_of(stored: torch.Tensor, step: int, side: int) -> tuple[torch.Tensor, torch.Tensor]:
    drawn = stored[torch.randint(len(stored), (BATCH,))]
    drawn = drawn.to(torch.bfloat16, memory_format=torch.channels_last)
    drawn = interpolate(drawn, side, mode="bilinear").transpose(2, 2 + step % 2)
    drawn = drawn.flip([axis for axis in (2, 3) if step >> axis - 1 & 1])
    return drawn[:, :-1].contiguous(memory_format=torch.channels_last), drawn[:, -1].float()


def train(steps: int) -> nn.Module:
    torch.manual_seed(0)
    network = Level(CHANNELS, WIDTHS, 1).to(memory_format=torch.channels_last)
    # Muon needs about half of Adam's steps. It takes matrices, so it gets flat views of the kernels.
    kernels = [each.weight for each in network.modules() if isinstance(each, nn.Conv2d)]
    views = [kernel.detach().permute(0, 2, 3, 1).flatten(1) for kernel in kernels]
    others = [each for each in network.parameters() if all(each is not kernel for kernel in kernels)]
    optimizers = (
        torch.optim.Muon(views, weight_decay=0.04, ns_steps=4, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0, fused=True),
    )
    for step in range(steps):
        # Small pictures teach most of it, at a fraction of the cost.
        side = 96 if step < 0.5 * steps else 128 if step < 0.85 * steps else SIDE
        inputs, truth = batch_of(torch.from_numpy(examples), step, side)
        with torch.autocast("cpu", torch.bfloat16):
            logits = network(inputs)[:, 0].float()
        # Dice for each scene, so that small parts count as much as large ones.
        found = logits.sigmoid()
        dice = (2 * (found * truth).sum((1, 2)) + side) / ((found + truth).sum((1, 2)) + side)
        loss = binary_cross_entropy_with_logits(logits, truth) + 0.4 * (1 - dice.mean())
        network.zero_grad()
        loss.backward()
        for view, kernel in zip(views, kernels, strict=True):
            view.grad = kernel.grad.permute(0, 2, 3, 1).flatten(1)
        for optimizer in optimizers:
            optimizer.param_groups[0]["lr"] = 8e-3 * min((step + 1) / 50, 1 - step / steps)
            optimizer.step()
        if step % 100 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
    return network.to(memory_format=torch.contiguous_format).eval()


if __name__ == "__main__":
    count, steps = map(int, sys.argv[2:] or (12_000, 9_000))
    examples = np.empty((count, CHANNELS + 1, SIDE, SIDE), np.float16)
    for index in range(count):
        photo, truth = scene(np.random.default_rng(index))
        picture = photo.astype(np.float32)
        examples[index, :-1], examples[index, -1] = features(picture, against_ground(picture)), truth
    example = torch.zeros(1, CHANNELS, SIDE, SIDE)
    torch.onnx.export(train(steps), (example,), sys.argv[1], opset_version=13, dynamo=False)
