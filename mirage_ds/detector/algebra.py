"""The linear algebra that the checks share."""

import torch
from torch import Tensor

from mirage_ds.masks.backbones.inference import product


def principal_axes(rows: Tensor) -> tuple[Tensor, Tensor]:
    """The mean square of `rows` along each axis, largest first, and the axes as columns."""
    spread, axes = torch.linalg.eigh((rows.T @ rows).cpu().double() / len(rows))
    return spread.flip(0).clamp(min=1e-9).to(rows), axes.flip(1).to(rows)


def nearest_distances(queries: Tensor, keys: Tensor) -> Tensor:
    """From each query to its nearest key, squared."""
    doubled, lengths = -2 * keys, keys.square().sum(1)
    nearest = torch.cat([product(rows, doubled, lengths).amin(1) for rows in queries.split(512)])
    return (nearest + queries.square().sum(1)).clamp(min=0)
