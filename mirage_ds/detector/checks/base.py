"""What a check is, and what it is fitted on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self, get_args, get_type_hints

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
    """Rows x columns x features, at unit length."""

    def on(self, device: Any) -> "View":
        return View(*(each.to(device).float() for each in self))


class Finding(NamedTuple):
    score: Tensor
    """Higher is more likely defective. Its shape is 1, since OpenCV 5.0 fails on tensors without an axis."""
    heat: Tensor | None = None
    """1 x 1 x rows x columns at any resolution, on the scale of the score."""


@dataclass(frozen=True)
class Origin:
    """What a photo of the dataset, and each sample made from it, must not meet."""

    twins: list[int]
    """The good photos that share pixels with it, itself among them. Their patches would match exactly."""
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


@dataclass(frozen=True)
class Lesson:
    category: str
    good: list[Seen]
    samples: list[Seen]
    rng: np.random.Generator
    device: str
    bars: Progress


class Fitted(nn.Module):
    """A module whose annotated fields are all that it has learnt: tensors, further `Fitted`, or None."""

    def __init__(self, **fields: Any) -> None:
        super().__init__()
        for name, value in fields.items():
            if isinstance(value, Tensor):
                self.register_buffer(name, value)
            else:
                setattr(self, name, value)

    @classmethod
    def restore(cls, tensors: Mapping[str, Tensor], prefix: str) -> Self:
        """From the entries of a `state_dict` whose names begin with `prefix`."""
        fields: dict[str, Any] = {}
        for name, hint in get_type_hints(cls).items():
            kind, inner = (get_args(hint) or [hint])[0], f"{prefix}{name}."
            if kind is Tensor:
                fields[name] = tensors[prefix + name]
            elif isinstance(kind, type) and issubclass(kind, Fitted):
                present = any(key.startswith(inner) for key in tensors)
                fields[name] = kind.restore(tensors, inner) if present else None
        return cls(**fields)


class Check(Fitted):
    """One way for a photo to be wrong. Its scores may have any scale: training calibrates them."""

    name: ClassVar[str]

    @classmethod
    def fit(cls, lesson: Lesson) -> Self:
        raise NotImplementedError

    def forward(self, view: View, origin: Origin | None = None) -> Finding:
        """With `origin`, as if the check had never met that photo. It is exported without."""
        raise NotImplementedError

    def held_out(self, seen: Seen, device: str) -> float:
        return float(self(seen.view.on(device), seen.origin).score)
