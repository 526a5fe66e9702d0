"""The bank of good patches: choosing it, and finding what a patch would look like if it were good."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np
import torch
from torch import Tensor

from mirage_ds.detector.algebra import nearest_distances, principal_axes
from mirage_ds.detector.checks.base import Fitted, Seen
from mirage_ds.masks.backbones.inference import product

SIZE = 16384
KEY_WIDTH = 96
"""The search sees only this many principal components. Differences are then taken at full width."""
KINDS = 32
NEIGHBOURS = 4
_CANDIDATES = 80_000
_QUERIES = 1024
"""Searched at once, which bounds the memory for a tiled photo."""


class Index(Fitted):
    """Finds the nearest key in each equal part of the bank. Its products are shipped in int8."""

    keys: Tensor
    halves: Tensor
    """Half of each key's squared length, negated."""

    def forward(self, queries: Tensor, left_out: Tensor | None) -> Tensor:
        halves = self.halves if left_out is None else self.halves - 1e3 * left_out
        part, found = len(halves) // NEIGHBOURS, []
        for start in range(0, len(halves), part):
            keys, own = self.keys[start : start + part], halves[start : start + part]
            nearest = [_largest(product(rows[None], keys, own)) for rows in queries.split(_QUERIES)]
            found.append(torch.cat(nearest) + start)
        return torch.stack(found, 1)


class Bank(Fitted):
    patches: Tensor
    """In random order, as float16."""
    owners: Tensor
    """For each patch, the `Origin.part` of its photo."""
    positions: Tensor
    """For each patch, its row and column in that photo."""
    mean: Tensor
    to_keys: Tensor
    to_kinds: Tensor
    """To the few main components, at about unit size. They tell parts and background apart."""
    index: Index

    @classmethod
    def fit(cls, good: Sequence[Seen], rng: np.random.Generator, device: str) -> Self:
        """From each good photo's patches. Rare ones are favoured, so a plain background takes little room."""
        photos = [seen.view.patches for seen in good]
        rows, columns, _ = photos[0].shape
        share = _CANDIDATES // len(photos)
        drawn = [rng.permutation(rows * columns)[: None if seen.picked else share] for seen in good]
        lengths = [len(each) for each in drawn]
        patches = torch.cat([photo.flatten(0, 1)[own] for photo, own in zip(photos, drawn, strict=True)])
        patches, places = patches.to(device).float(), torch.from_numpy(np.concatenate(drawn))
        mean = patches.mean(0)
        spread, axes = principal_axes(patches[::4] - mean)
        # A random turn spreads the variance over the components, which 8 bits then hold equally well.
        turn = np.linalg.qr(rng.standard_normal((KEY_WIDTH, KEY_WIDTH), np.float32))[0]
        to_keys = axes[:, :KEY_WIDTH] @ torch.from_numpy(turn).to(device)
        keys = (patches - mean) @ to_keys
        chosen = _with_picked(keys, _cover(keys, rng), np.repeat([it.picked for it in good], lengths), rng)
        return cls(
            patches=patches[chosen].half(),
            owners=torch.from_numpy(np.repeat([seen.origin.part for seen in good], lengths))[chosen],
            positions=torch.stack([places // columns, places % columns], 1)[chosen],
            mean=mean,
            to_keys=to_keys,
            to_kinds=axes[:, :KINDS] / spread[:KINDS].mean().sqrt(),
            index=Index(keys=keys[chosen], halves=-keys[chosen].square().sum(1) / 2),
        ).to(device)

    def forward(self, patches: Tensor, left_out: Sequence[int] = ()) -> tuple[Tensor, Tensor]:
        """Each patch's residual, and the numbers of its neighbours. The parts `left_out` give none.

        The residual is the patch less a blend of its neighbours, in which the nearer ones weigh more.
        """
        barred = torch.isin(self.owners, self.owners.new_tensor(left_out)) if left_out else None
        numbers = self.index((patches - self.mean) @ self.to_keys, barred)
        differences = patches[:, None] - torch.embedding(self.patches, numbers).float()
        distances = differences.square().sum(2, keepdim=True) + 1e-6
        weights = (-3 * distances / distances.amin(1, keepdim=True)).softmax(1)
        return (differences * weights).sum(1), numbers


def _largest(values: Tensor) -> Tensor:
    """The `argmax` of each row in two steps: runtimes find the largest value far quicker than its place."""
    rows, columns = values.shape[-2:]
    side = math.gcd(columns, 64)
    blocks = values.reshape(-1, side)
    block = blocks.amax(1).reshape(rows, -1).argmax(1)
    first = torch.arange(0, len(blocks), columns // side, device=values.device)
    return block * side + torch.embedding(blocks, first + block).argmax(1)


def _with_picked(keys: Tensor, chosen: np.ndarray, picked: np.ndarray, rng: np.random.Generator) -> Tensor:
    """Add the picked patches that are least like the chosen. The count then suits `Index`."""
    extra = np.setdiff1d(np.flatnonzero(picked), chosen)
    if len(extra) > SIZE // 2:
        extra = extra[np.argsort(-nearest_distances(keys[extra], keys[chosen]).cpu().numpy())[: SIZE // 2]]
    both = rng.permutation(np.concatenate([chosen, extra]))
    spare = np.flatnonzero(~picked[both])[: len(both) % (NEIGHBOURS * (64 if len(both) > 4096 else 1))]
    return torch.from_numpy(np.delete(both, spare))


def _cover(keys: Tensor, rng: np.random.Generator) -> np.ndarray:
    """Double a random choice three times, each time drawing most from what lies far from it."""
    if len(keys) <= SIZE:
        return np.arange(len(keys))
    chosen = new = rng.permutation(len(keys))[: SIZE // 8]
    distances = np.full(len(keys), np.inf)
    while len(chosen) < SIZE:
        distances = np.minimum(distances, nearest_distances(keys, keys[new]).cpu().numpy())
        lots = (distances + 1e-9) ** 2 / rng.exponential(size=len(keys))
        lots[chosen] = -1
        new = np.argsort(-lots)[: len(chosen)]
        chosen = np.concatenate([chosen, new])
    return chosen
