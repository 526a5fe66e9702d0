"""The linear algebra that the checks share."""

from collections.abc import Sequence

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


def whitenings(residuals: Sequence[Tensor]) -> list[Tensor]:
    """One for each set of residuals, then one for all. They share their axes, so a head reads any."""
    fits = [principal_axes(each) for each in (*residuals, torch.cat(list(residuals)))]
    shared = fits[-1][1]
    # The faintest quarter of the axes is measured badly, and would only amplify noise.
    return [
        axes / spread.clamp(min=max(float(spread[len(spread) * 3 // 4]), 1e-6)).sqrt() @ axes.T @ shared
        for spread, axes in fits
    ]


def log_lengths(whitened: Tensor) -> Tensor:
    return (whitened.square().sum(-1) + 1).log()


def hottest(heat: Tensor, count: int) -> Tensor:
    """The mean of its highest values, as a score."""
    return heat.flatten().topk(min(count, heat.numel())).values.mean(0, keepdim=True)
