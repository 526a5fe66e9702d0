"""Whether a photo as a whole is like the good ones. If not, it is flagged whatever the threshold.

Patches cannot tell: every patch of an empty conveyor has a match in the background of a good photo.
"""

from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from mirage_ds.detector.algebra import hottest
from mirage_ds.detector.checks.base import Fitted, Lesson, View
from mirage_ds.detector.checks.wholes import hues, owners_of
from mirage_ds.detector.framing import PATCH

_LEAST, _TOLERANCE = 0.06, 2.0
"""Another product's mean patch lies further than the first, squared, and a broken part's nearer. To that is
added the second times the distance within which nine in ten good photos have a neighbour."""
_DARK = 0.5
"""Of the light in the darkest good photo."""
_GREY, _COLOURED = 0.05, 0.5
"""By how many levels red and blue differ from green: at most in a grey photo, and at least in colour."""
_EXCHANGED = 0.35
"""Exchanging red and blue leaves a BGR photo at most this share of its distance from the good ones."""
_STEPS = (0.0, 0.1, 0.3)


class Likeness(Fitted):
    looks: Tensor
    """Each good photo's mean patch."""
    limit: Tensor
    darkest: Tensor
    greyest: Tensor
    warmths: Tensor
    warmth_limit: Tensor

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        measured = [_measure(seen.view.on(lesson.device)) for seen in lesson.good]
        looks, lights, colours, warmths = map(torch.cat, zip(*measured, strict=True))
        parts = owners_of(lesson)[: len(looks)]
        usual = [
            torch.cdist(rows, rows).masked_fill(parts == parts[:, None], torch.inf).amin(1).quantile(0.9)
            for rows in (looks, warmths)
        ]
        return cls(
            looks=looks,
            limit=_LEAST + _TOLERANCE * usual[0].square(),
            darkest=_DARK * lights.amin(),
            greyest=torch.where(colours.amin() > _COLOURED, _GREY, -1.0),
            warmths=warmths,
            warmth_limit=3 * usual[1] + 0.002,
        )

    def forward(self, view: View) -> Tensor:
        """For each of `model_file.CAUSES`, a number that is above 0 if it applies."""
        look, light, colour, warmth = _measure(view)
        as_given, exchanged = (
            (self.warmths - each).square().sum(1).amin(0, keepdim=True).sqrt()
            for each in (warmth, torch.cat(warmth.split(len(_STEPS), 1)[::-1], 1))
        )
        is_bgr = torch.minimum(as_given - self.warmth_limit, _EXCHANGED * as_given - exchanged)
        strangeness = (self.looks - look).square().sum(1).amin(0, keepdim=True) / self.limit
        return torch.cat([strangeness - 1, self.darkest - light, self.greyest - colour, is_bgr])


def _measure(view: View) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """One row each: the mean patch, the light, the strength of colour, and the amounts of red and of blue.

    The light is that of the brightest patches, so that a missing part does not seem to dim it.
    """
    levels = functional.avg_pool2d(view.pixels, PATCH).reshape(3, -1)
    colour = (levels - levels[1:2]).abs().sum(0).mean(0, keepdim=True)
    planes = hues(view).reshape(3, -1)
    redness = planes[:1] - planes[2:]
    beyond = torch.cat([redness, -redness])[:, None] - levels.new_tensor(_STEPS)[:, None]
    look = view.patches.flatten(0, 1).mean(0, keepdim=True)
    return look, hottest(levels.mean(0), 8), colour, beyond.relu().mean(2).reshape(1, -1)
