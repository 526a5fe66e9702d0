"""The whole model, from a photo to a verdict."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from mirage_ds.detector.checks import CHECKS
from mirage_ds.detector.checks.base import Check, View
from mirage_ds.detector.checks.likeness import Likeness
from mirage_ds.detector.framing import PATCH, POINTS, Framing, scaled
from mirage_ds.detector.scale import Scale

Describe = Callable[[Tensor], Tensor]
"""The backbone, or whatever runs it: from tiles to their patches."""
_UNLIKE = 1000.0
"""Added to the score of a photo that is unlike the product, so that the score alone gives the verdict."""


def look(pixels: Tensor, framing: Framing, describe: Describe) -> View:
    """At a photo of the model's size, tile by tile."""
    windows = (scaled(window, PATCH) for window in framing.windows)
    patches = describe(torch.cat([pixels[..., rows, columns] for rows, columns in windows]))
    if len(patches) == 1:
        return View(pixels, *patches[0].chunk(2, 2))
    whole = patches.unflatten(0, framing.count).transpose(1, 2).flatten(2, 3).flatten(0, 1)
    for axis in (0, 1):
        whole = whole.index_select(axis, torch.tensor(framing.seams(axis), device=whole.device))
    return View(pixels, *whole.chunk(2, 2))


class Network(nn.Module):
    """All that was fitted for one product."""

    zone: Tensor | None

    def __init__(
        self, checks: Sequence[Check], likeness: Likeness, scale: Scale, zone: Tensor | None
    ) -> None:
        """`zone` is 1 for each inspected pixel at the model's size, and else 0."""
        super().__init__()
        self.checks = nn.ModuleDict({_name(type(check)): check for check in checks})
        self.likeness, self.scale = likeness, scale
        self.register_buffer("zone", zone)

    @classmethod
    def restore(cls, tensors: Mapping[str, Tensor]) -> Self:
        """With the checks that the model had, whatever has been added since."""
        names = {key.split(".")[1] for key in tensors if key.startswith("checks.")}
        checks = [kind.restore(tensors, f"checks.{_name(kind)}.") for kind in CHECKS if _name(kind) in names]
        likeness, scale = Likeness.restore(tensors, "likeness."), Scale.restore(tensors, "scale.")
        return cls(checks, likeness, scale, tensors.get("zone"))

    def confined(self, picture: Tensor) -> Tensor:
        """A photo or a heatmap, with 0 outside the zone."""
        if self.zone is None:
            return picture
        return picture * functional.interpolate(self.zone.float()[None, None], picture.shape[2:])

    def forward(self, view: View, threshold: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The score, whether the photo is unlike the good ones, the heatmap, and the details.

        The details are each check's score, then a number for each cause of unlikeness.
        """
        findings = [check(view) for check in self.checks.values()]
        scores, score = self.scale(torch.cat([finding.scores for finding in findings]))
        points = [POINTS * length for length in view.patches.shape[:2]]
        heats = torch.cat(
            [functional.interpolate(each.heat, points, mode="bilinear") for each in findings], 1
        )
        causes = self.likeness(view)
        unlike, details = causes.amax(0, keepdim=True) > 0, torch.cat([scores, causes])
        # Taking the largest of some numbers can drop one that is not a number. A sum cannot.
        total = torch.cat([each.flatten().sum(0, keepdim=True) for each in (*view[1:], heats, details)])
        sound = total.sum(0, keepdim=True).abs() < 1e30
        score = torch.where(sound, torch.where(unlike, score + _UNLIKE, score), torch.inf)
        return score, unlike, self.confined(self.scale.heatmap(heats, scores, threshold)), details


def _name(kind: type[Check]) -> str:
    return kind.__name__.lower()
