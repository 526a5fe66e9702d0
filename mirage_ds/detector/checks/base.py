"""What a check is, and what it is fitted on."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, get_args, get_type_hints

import numpy as np
from rich.progress import Progress
from torch import Tensor, nn

from mirage_ds.detector.framing import Window

FOLDS = 4


class View(NamedTuple):
    """A photo at the model's size, or one tile of it."""

    pixels: Tensor
    """1 x 3 x height x width, in RGB levels."""
    patches: Tensor
    """Rows x columns x features, at unit length: how each patch looks."""
    parts: Tensor
    """The same for what each patch is a part of."""

    def on(self, device: Any) -> "View":
        return View(*(each.to(device).float() for each in self))


class Finding(NamedTuple):
    scores: Tensor
    """One for each of the check's voices. Higher is more likely defective."""
    heat: Tensor
    """1 x voices x rows x columns at any resolution, on the scale of the scores."""


class Voice(NamedTuple):
    """One score of a check, and how it is calibrated."""

    name: str
    handicap: float = 0.0
    """In spreads of the good photos: how much further out than the first check it must lie to count."""
    least_spread: float = 1e-3
    """In its own units. A smaller spread of the good photos would make harmless differences count."""
    held_back: bool = True
    """Whether it must also stay below the threshold on nearly every good photo and most nudged ones."""
    share: float = 0.0
    """The weight of its heat in every heatmap, beside that of the first check."""


@dataclass(frozen=True)
class Origin:
    """What a photo of the dataset, and each sample made from it, must not meet."""

    part: int
    """The same for all shots and copies of one physical part. Their patches would match exactly."""
    fold: int
    """Whatever judges the photo is fitted on the photos of other folds."""


@dataclass(frozen=True, eq=False)
class Seen:
    view: View
    origin: Origin
    mask: Tensor | None = None
    """For a sample, the defect's share of each point."""
    window: Window = (slice(0), slice(0))
    """For a sample, the patches of the whole photo that `view` holds."""
    source: "Seen | None" = None
    real: bool = False
    whole: bool = True
    picked: bool = False
    """For a good photo: it was wrongly flagged, and must now pass."""


@dataclass(frozen=True)
class Lesson:
    category: str
    good: list[Seen]
    nudged: list[Seen]
    """Copies of good photos, a little moved and in other light, each with the origin of its photo."""
    strained: list[Seen]
    """Copies that are changed more, but free of defects. They only teach the heads."""
    samples: list[Seen]
    rng: np.random.Generator
    device: str
    bars: Progress

    @property
    def harmless(self) -> list[Seen]:
        return self.good + self.nudged


class Fitted(nn.Module):
    """A module whose annotated fields are all that it has learnt: tensors, further `Fitted`, or None.

    One whose name begins with an underscore serves only training, and is not stored.
    """

    def __init__(self, **fields: Any) -> None:
        super().__init__()
        for name, value in fields.items():
            if isinstance(value, Tensor):
                self.register_buffer(name, value, persistent=not name.startswith("_"))
            else:
                setattr(self, name, value)

    @classmethod
    def restore(cls, tensors: Mapping[str, Tensor], prefix: str) -> Self:
        """From the entries of a `state_dict` whose names begin with `prefix`."""
        fields: dict[str, Any] = {}
        for name, hint in get_type_hints(cls).items():
            kind, inner = (get_args(hint) or [hint])[0], f"{prefix}{name}."
            if name.startswith("_"):
                continue
            if kind is Tensor:
                fields[name] = tensors[prefix + name]
            elif isinstance(kind, type) and issubclass(kind, Fitted):
                present = any(key.startswith(inner) for key in tensors)
                fields[name] = kind.restore(tensors, inner) if present else None
        return cls(**fields)


class Check(Fitted):
    """One way for a photo to be wrong. Its scores may have any scale: training calibrates them."""

    voices: tuple[Voice, ...]

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        raise NotImplementedError

    def forward(self, view: View, origin: Origin | None = None) -> Finding:
        """With `origin`, as if the check had never met that photo. It is exported without."""
        raise NotImplementedError

    def held_out(self, seen: Seen, device: str) -> list[float]:
        """One tile of a sample says nothing about the whole part."""
        if not seen.whole:
            return [-math.inf] * len(self.voices)
        return list(self(seen.view.on(device), seen.origin).scores.tolist())
