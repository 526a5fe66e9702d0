"""DINOv2 and timm's convolutional networks as branches, and the loading of a transformers model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from mirage_ds.arrays import Shape, fitted, side_of
from mirage_ds.masks.backbones.branch import Branch

DINO = "facebook/dinov2-small"
REVISIONS = {DINO: "ed25f3a31f01632728cabb09d1542f84ab7b0056"}
"""Stored models and shipped weights were fitted on exactly these."""


def public_name(model: str) -> str:
    """A hub id as it is; of a local path only the last part, since the name is published."""
    return f"local/{Path(model).resolve().name}" if Path(model).exists() else model


def pretrained(kind: Any, model: str) -> Any:
    """`from_pretrained`, which by itself would fill any missing weight with random numbers."""
    from transformers.utils import logging

    shown = logging.is_progress_bar_enabled()
    logging.disable_progress_bar()
    try:
        network, report = kind.from_pretrained(
            model, revision=REVISIONS.get(model, "main"), output_loading_info=True, dtype="float32"
        )
    finally:
        if shown:
            logging.enable_progress_bar()
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"its file lacks {len(missing)} weights, such as {missing[0]}")
    return network


class Dinov2(Branch):
    """The patch tokens after the given blocks (by default the last). Later blocks are never run."""

    unit_length = True

    def __init__(self, model: str, device: str, side: int = 448, blocks: Sequence[int] = ()) -> None:
        from transformers import Dinov2Model

        network = pretrained(Dinov2Model, model)
        self.blocks = blocks or (len(network.encoder.layer),)
        del network.encoder.layer[max(self.blocks) :]
        self.network, self.side, self.patch = network, side, network.config.patch_size
        super().__init__(public_name(model), network, device)

    def size(self, shape: Shape) -> Shape:
        return fitted(shape, min(self.side, side_of(shape)), self.patch)

    def forward(self, batch: Tensor, text: str) -> list[Tensor]:
        grid = [length // self.patch for length in batch.shape[2:]]
        tokens, layers = self.network.embeddings(batch), []
        for number, block in enumerate(self.network.encoder.layer, 1):
            tokens = block(tokens)
            if number in self.blocks:
                layers.append(self.network.layernorm(tokens)[:, 1:].unflatten(1, grid).permute(0, 3, 1, 2))
        return layers


class ConvNet(Branch):
    """The given stages (by default all) of a timm network, such as a ResNet."""

    def __init__(self, model: str, device: str, side: int = 512, stages: Sequence[int] = ()) -> None:
        import timm
        import torch

        where = "local-dir" if Path(model).is_dir() else "hf-hub"
        options = {"out_indices": stages} if stages else {}
        network = timm.create_model(f"{where}:{model}", pretrained=True, features_only=True, **options)
        self.mean, self.std, self.side = network.pretrained_cfg["mean"], network.pretrained_cfg["std"], side
        super().__init__(public_name(model), network.to(memory_format=torch.channels_last), device)

    def size(self, shape: Shape) -> Shape:
        return fitted(shape, min(self.side, side_of(shape)), 16)

    def forward(self, batch: Tensor, text: str) -> list[Tensor]:
        return list(self.model(batch))
