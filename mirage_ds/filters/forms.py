"""Whether a part is damage of the kind that was asked for, as far as its form tells.

Names are loose: one plant's scratch is a groove, and another's a ground patch. So a name admits several
forms, and a part fails only if it very probably has none of them.
"""

import re
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from mirage_ds.arrays import Floats, blur, grey
from mirage_ds.filters.evidence import Change
from mirage_ds.text import in_words
from mirage_ds.types import Mask

WEIGHTS = Path(__file__).with_name("forms.safetensors")
FORMS = ("line", "gap", "matter", "tint")
"""A crack or a hair; a hole or a break; something that lies on the surface; a change of its colour."""
_NAMES = {
    r"crack(ed|ing)?|fissure|split|tear|cut|slit": (1, 0.2, 0, 0),
    r"scratch(ed|es)?|gouge|scrape": (1, 0.2, 0.1, 0),
    r"hair|fib(re|er)|lint": (1, 0, 0.1, 0),
    r"(pin|blow)?hole|pit|puncture|pore|void|poke": (0, 1, 0.2, 0),
    r"chip(ped)?|broken|break|fractured?|notch|nick": (0.2, 1, 0.2, 0),
    r"stain(ed)?|discolou?r\w*|blotch|spot|rust|corro\w+|oxid\w+|burnt?|scorch\w*": (0, 0.1, 0.3, 1),
    r"crumb|particle|lump|drop(let)?|glue": (0, 0.2, 1, 0.3),
    # These widen the word beside them: a streak of rust is a line, and a blocked hole is no gap.
    r"streak|stripe|line|trail|drip|missing|blocked|clogged|filled|wrong|bent|mis\w+ed|or": (1, 1, 1, 1),
}
"""For the words of a name, how well each form answers to them."""
_ENOUGH = 0.06


def kind_score(part: Change, defect: str) -> float:
    """From 0 to 1. A name that says nothing of the form, such as `bad`, always gets 1."""
    name = in_words(defect).casefold()
    admitted = [forms for words, forms in _NAMES.items() if re.search(rf"\b({words})s?\b", name)]
    if not admitted:
        return 1.0
    logits = _weights() @ form_evidence(part)
    chances = np.exp(logits - np.logaddexp.reduce(logits))
    fit = float(np.max(admitted, axis=0) @ chances)
    return fit**2 / (fit**2 + _ENOUGH**2)


def form_evidence(part: Change) -> NDArray[np.float64]:
    """A 1 for the bias, the part's shape, and what became of the surface inside it."""
    before, after, mask = part.before, part.after, part.mask
    change = np.abs(blur(after - before, 0.8)).max(axis=2) * mask
    strong = float(np.quantile(change[mask], 0.95))
    core = mask & (change >= 0.4 * strong)  # A mask may be much wider than the mark.
    old, new = grey(before), grey(after)
    old_grain, new_grain = ((blur(tones, 0.7) - blur(tones, 2.5))[mask] for tones in (old, new))
    slope = np.hypot(*cv2.spatialGradient(cv2.convertScaleAbs(blur(new - old, 0.7), alpha=0.5, beta=128)))
    lighter = (new - old)[mask]
    return np.array(
        [
            1,
            *part.amounts,
            *(_slenderness(each) for each in (mask, core)),
            *_extent(mask.astype(np.float32)),
            *_extent(np.square(change / (strong + 1))),
            core.sum() / mask.sum(),
            (2 * np.mean(old_grain * new_grain) + 1) / (np.mean(old_grain**2 + new_grain**2) + 1),
            np.log(np.quantile(slope[mask], 0.9) / (strong + 1) + 0.01),
            lighter.mean() / (np.abs(lighter).mean() + 1),
            np.log((new[mask].mean() + 10) / (old[mask].mean() + 10)),
        ]
    )


def _slenderness(mask: Mask) -> float:
    depth = cv2.distanceTransform(np.pad(mask, 1).view(np.uint8), cv2.DIST_L2, 3)
    return float(np.log(mask.sum() / (4 * depth[depth > 0].mean()) ** 2))


def _extent(weights: Floats) -> tuple[float, float]:
    """Its length against its width, and against its area."""
    moments = cv2.moments(weights)
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]])
    across, along = np.linalg.eigvalsh(spread) / (moments["m00"] + 1e-6) + 0.3
    return np.log(along / across) / 2, np.log(along / (moments["m00"] + 1)) / 2


@cache
def _weights() -> NDArray[np.float32]:
    return load_file(WEIGHTS)["forms"]
