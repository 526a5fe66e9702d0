"""How good patches differ from their neighbours in other photos: by lighting, pose and grain."""

from typing import Self

import torch
from torch import Tensor

from mirage_ds.detector.algebra import log_lengths, whitenings
from mirage_ds.detector.checks.base import FOLDS, Fitted, Lesson, Origin
from mirage_ds.detector.checks.surface.bank import Bank
from mirage_ds.runtime import one_thread_each

_EXAMPLES = 9000
"""The patches from which each whitening is fitted."""


class Variation(Fitted):
    """`whitening` and `usual` are shipped. Those of a fold owe nothing to its photos."""

    whitening: Tensor
    """Scales a residual down along the directions in which good patches differ too."""
    _whitenings: Tensor
    level: Tensor
    spread: Tensor
    """The mean and the standard deviation of the logarithm of a good patch's whitened distance."""
    usual: Tensor
    """The surprise of each patch of the bank. Where the neighbours surprise too, surprise means little."""
    _usuals: Tensor

    @classmethod
    def fit(cls, bank: Bank, lesson: Lesson) -> Self:
        origins = {seen.origin.part: seen.origin for seen in lesson.good}
        # Where there are enough folds, one's photos are not even neighbours in what is fitted for it.
        enough = len({origin.fold for origin in origins.values()}) > 2
        held = [[n for n, it in origins.items() if enough and it.fold == fold] for fold in range(FOLDS)]
        drawn = []
        for seen in lesson.harmless:
            patches = seen.view.patches.flatten(0, 1)
            chosen = lesson.rng.permutation(len(patches))[: _EXAMPLES * 4 // 3 // len(lesson.harmless)]
            drawn.append((patches[chosen].to(lesson.device).float(), seen.origin))

        def residuals_without(fold: int) -> Tensor:
            return torch.cat([bank(it, [own.part, *held[fold]])[0] for it, own in drawn if own.fold != fold])

        fitted = whitenings(one_thread_each(residuals_without, range(FOLDS)))

        def distances(patches: Tensor, origin: Origin, without: list[int]) -> Tensor:
            return log_lengths(bank(patches, [origin.part, *without])[0] @ fitted[origin.fold])

        def usual_without(fold: int) -> Tensor:
            usual = torch.empty_like(bank.index.halves)
            for photo in bank.owners.unique().tolist():
                own = bank.owners == photo
                usual[own] = distances(bank.patches[own].float(), origins[photo], held[fold])
            return usual

        typical = torch.cat(one_thread_each(lambda photo: distances(*photo, []), drawn))
        level, spread = typical.mean(), typical.std().clamp(min=0.1)
        usuals = (torch.stack(one_thread_each(usual_without, range(FOLDS))) - level) / spread
        return cls(
            whitening=fitted[-1],
            _whitenings=torch.stack(fitted[:-1]),
            level=level,
            spread=spread,
            usual=usuals.mean(0),
            _usuals=usuals,
        )

    def forward(self, residuals: Tensor, neighbours: Tensor, origin: Origin | None) -> list[Tensor]:
        """For each patch: its surprise, that of its neighbours, and its whitened residual.

        Surprise is the whitened distance, in standard deviations of the good patches.
        """
        whitened = residuals @ (self._whitenings[origin.fold] if origin else self.whitening)
        usual = (self._usuals[origin.fold] if origin else self.usual)[:, None]
        surprise = (log_lengths(whitened)[:, None] - self.level) / self.spread
        return [surprise, torch.embedding(usual, neighbours).mean(1), whitened]
