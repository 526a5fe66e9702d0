"""What networks share when they run: the device's lock, batches and quicker layers."""

import threading
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from mirage_ds.iterating import grouped

BATCH = 8
_locks: dict[torch.device, threading.Lock] = {}


@contextmanager
def turn_on(device: torch.device) -> Iterator[None]:
    """Wait until no other thread of a masker uses the device."""
    with _locks.setdefault(device, threading.Lock()), torch.inference_mode():
        yield


def batch_size(device: torch.device) -> int:
    """A CPU gains nothing from batches, and alone a picture gives the same bits in every run."""
    return 1 if device.type == "cpu" else BATCH


def batches(kinds: Iterable[Hashable], size: int) -> Iterator[list[int]]:
    """The positions of equal kinds, at most `size` at a time."""
    for indices in grouped((kind, index) for index, kind in enumerate(kinds)).values():
        yield from (indices[start : start + size] for start in range(0, len(indices), size))


def streamlined(network: nn.Module, device: str) -> nn.Module:
    """The same function in less time. Each batch norm must normalise the convolution listed before it."""
    for parent in list(network.eval().requires_grad_(False).modules()):
        for (first, convolution), (second, norm) in pairwise(list(parent.named_children())):
            if isinstance(convolution, nn.Conv2d) and type(norm) is nn.BatchNorm2d:
                parent.add_module(first, nn.utils.fuse_conv_bn_eval(convolution, norm))
                parent.add_module(second, nn.Identity())
        if device == "cpu" and torch.backends.mkldnn.is_available():
            for name, layer in list(parent.named_children()):
                if isinstance(layer, nn.Conv2d | nn.Linear):
                    parent.add_module(name, _OneDnn(layer))
    return network


def _suits_onednn(values: Tensor) -> bool:
    """Torch gives matrix products and small convolutions to other routines than oneDNN's.

    Those run at half the speed on AMD's processors, and some round differently for each number of threads.
    """
    return values.is_cpu and torch.backends.mkldnn.is_available() and not torch.compiler.is_exporting()


def convolve(
    maps: Tensor, weight: Tensor, bias: Tensor | None, stride: Any = 1, padding: Any = 0, dilation: Any = 1
) -> Tensor:
    """`conv2d`, in as many groups as the shapes imply."""
    stride, padding, dilation = (
        (it, it) if isinstance(it, int) else it for it in (stride, padding, dilation)
    )
    groups = maps.shape[1] // weight.shape[1]
    if _suits_onednn(maps):
        return torch.mkldnn_convolution(maps, weight, bias, padding, stride, dilation, groups)
    return torch.conv2d(maps, weight, bias, stride, padding, dilation, groups)


def product(values: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`linear`."""
    if not _suits_onednn(values):
        return nn.functional.linear(values, weight, bias)
    column = values.reshape(1, -1, 1, values.shape[-1]).permute(0, 3, 1, 2)
    return convolve(column, weight[..., None, None], bias).permute(0, 2, 3, 1).reshape(*values.shape[:-1], -1)


class _OneDnn(nn.Module):
    """A layer that always runs in oneDNN."""

    def __init__(self, layer: nn.Conv2d | nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.layout = (layer.stride, layer.padding, layer.dilation) if isinstance(layer, nn.Conv2d) else ()

    def forward(self, values: Tensor) -> Tensor:
        if self.layout:
            return convolve(values, self.weight, self.bias, *self.layout)
        return product(values, self.weight, self.bias)
