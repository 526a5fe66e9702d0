"""The small networks that the defect samples train. They run side by side, as groups of one network."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from mirage_ds.detector.checks.base import Fitted
from mirage_ds.detector.checks.surface.bank import KINDS
from mirage_ds.detector.checks.surface.detail import DETAILS
from mirage_ds.detector.framing import CELLS, POINTS
from mirage_ds.masks.backbones.inference import convolve

SIGNED, UNSIGNED = 256, 96
"""How many components of its whitened residual a patch shows the heads, and how many of their sizes."""
CHANNELS = 2 + SIGNED + UNSIGNED + KINDS
GAIN, OFFSET = 2.0, 2.5
"""A head learns what to add to GAIN * (surprise - OFFSET), the logit that it would give untrained."""
_WIDTH, _FINE_WIDTH = 32, 16
_LAYERS = {
    "patches": (_WIDTH, CHANNELS - 2, 1),
    "surprise": (_WIDTH, 2, 1),
    "near": (_WIDTH, _WIDTH, 3),
    "far": (_WIDTH, _WIDTH, 3),
    "narrow": (_FINE_WIDTH, _WIDTH, 1),
    "cells": (_FINE_WIDTH, DETAILS, 3),
    "outline": (_FINE_WIDTH, _FINE_WIDTH, 3),
    "logit": ((POINTS // CELLS) ** 2, _FINE_WIDTH, 1),
}
"""For one head: outputs, inputs and the kernel's side."""


class Layer(Fitted):
    weight: Tensor
    bias: Tensor

    def forward(self, maps: Tensor, dilation: int = 1) -> Tensor:
        padding = self.weight.shape[-1] // 2 * dilation
        return convolve(maps, self.weight, self.bias, padding=padding, dilation=dilation)


class Heads(Fitted):
    """Each weighs a patch with its surroundings, then outlines the defect on the cells."""

    patches: Layer
    surprise: Layer
    near: Layer
    far: Layer
    narrow: Layer
    cells: Layer
    outline: Layer
    logit: Layer

    @classmethod
    def untrained(cls, seed: int) -> Self:
        """One head. Heads train side by side in threads, so they cannot share torch's own generator."""
        generator, layers = torch.Generator().manual_seed(seed), {}
        for name, (outputs, inputs, side) in _LAYERS.items():
            bound = 0 if name == "logit" else (inputs * side**2) ** -0.5
            weight, bias = (
                torch.empty(shape).uniform_(-bound, bound, generator=generator)
                for shape in ((outputs, inputs, side, side), outputs)
            )
            layers[name] = Layer(weight=weight, bias=bias)
        return cls(**layers)

    @classmethod
    def joined(cls, heads: Sequence[Self]) -> Self:
        states = [head.state_dict() for head in heads]
        return cls.restore({name: torch.cat([state[name] for state in states]) for name in states[0]}, "")

    def forward(self, evidence: Tensor, cells: Tensor, dropout: Tensor | None = None) -> Tensor:
        """Pictures x heads x rows x columns of points."""
        rest = evidence[:, 2:] if dropout is None else evidence[:, 2:] * dropout
        coarse = self.patches(rest).relu() + self.surprise(evidence[:, :2])
        for layer in (self.near, self.far):
            coarse = coarse + layer(coarse).relu()
        fine = (enlarged(self.narrow(coarse), CELLS) + self.cells(cells)).relu()
        return functional.pixel_shuffle(self.logit(fine + self.outline(fine, 2).relu()), POINTS // CELLS)


def enlarged(maps: Tensor, factor: int) -> Tensor:
    return functional.interpolate(maps, scale_factor=factor, mode="bilinear")
