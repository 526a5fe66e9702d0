"""What a close-up says about its part: how the pixels changed, and which words fit the change."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mirage_ds.arrays import Floats, beyond, blur, grey, resize, rgb, side_of
from mirage_ds.filters.embedder import Embedder, Embedding
from mirage_ds.filters.parts import CloseUp
from mirage_ds.text import in_words
from mirage_ds.types import Mask

DAMAGE = (
    "a scratch", "a crack", "a dent", "a hole", "a chipped edge", "a broken part", "a stain",
    "a discoloured patch", "dirt", "rust", "a hair or fibre", "a crumb or debris", "a drop of glue",
    "a cut or tear", "a bent or deformed part", "a missing piece", "frayed fibres", "a burn mark",
    "a dark spot", "a manufacturing defect",
)  # fmt: skip
UNRELATED = (
    "an arrow", "text", "a word in large letters", "a number", "a caption", "a sticker", "a label",
    "a barcode", "a logo", "an icon", "an emoji", "a cartoon drawing", "a flat geometric shape",
    "a drawn circle outline", "a drawn rectangle", "a star shape", "a cross symbol", "a watermark",
    "a pasted photo", "a person", "a face", "an animal", "a vehicle", "a building", "a plant",
    "a household object", "a toy", "food or drink",
)  # fmt: skip
SOUND = ("a close-up photo of a flawless surface", "a close-up photo of an intact clean product")
ON_A_SURFACE = "a close-up photo of {} on a surface"
LOGIT_SCALE = 100
"""What CLIP and SigLIP multiply a similarity by, about."""
CLEARLY_NEARER = 0.02
WORKING_SIDE, THINNEST = 224, 6


@dataclass(frozen=True)
class Words:
    """Prompts for one kind of defect, as rows of embeddings."""

    damage: Embedding
    unrelated: Embedding
    sound: Embedding
    unusual: bool = False
    """Whether the defect is itself one of the things that are otherwise unrelated, such as a wrong label."""


@dataclass(frozen=True)
class Change:
    """A close-up at the working size, and how its pixels changed."""

    before: Floats
    after: Floats
    mask: Mask
    amounts: NDArray[np.float64]
    """Logarithms, all taken inside the mask."""


def words_for(model: Embedder, defect: str) -> Words:
    """The defect's name joins the common kinds of damage, so a vague name such as `bad` loses nothing."""
    damage, alike, asked = (
        np.array(model.prompts([ON_A_SURFACE.format(name) for name in names]))
        for names in (DAMAGE, UNRELATED, [in_words(defect)])
    )
    unrelated = np.array(model.prompts([f"a photo of {name}" for name in UNRELATED]))
    # Decided from the name alone: a caption that spells the defect's name must not pass for the defect.
    nearer = alike @ asked[0] - (damage @ asked[0]).max()
    meant = (nearer > 0) & (nearer >= np.median(nearer)) & (nearer.max() > CLEARLY_NEARER)
    sound = np.array(model.prompts(SOUND))
    return Words(np.vstack([damage, asked, unrelated[meant]]), unrelated[~meant], sound, bool(meant.any()))


def word_evidence(before: Embedding, after: Embedding, words: Words) -> NDArray[np.float64]:
    def best(prompts: Embedding, embedding: Embedding) -> float:
        return float(np.logaddexp.reduce(LOGIT_SCALE * prompts @ embedding))

    def damaged(embedding: Embedding, other: Embedding) -> float:
        return best(words.damage, embedding) - best(other, embedding)

    return np.array(
        [
            damaged(after - before, words.unrelated),
            damaged(after, words.unrelated),
            damaged(after, words.sound) - damaged(before, words.sound),
            np.log(1.001 - before @ after),
        ]
    )


def change_in(view: CloseUp) -> Change:
    before, after, mask = _reduced(view)
    ours, theirs = blur(before, 0.8), blur(after, 0.8)
    added, removed = (abs(beyond(*pair, 2)[mask]).max(axis=1) for pair in ((theirs, ours), (ours, theirs)))
    new = np.maximum(added, removed)
    old_detail, new_detail = (
        (blur(tones, 1.2) - blur(tones, 6))[mask] for tones in (grey(before), grey(after))
    )
    energies = np.square(old_detail).mean() + 1, np.square(new_detail).mean() + 1
    amounts = [
        np.quantile(new, 0.97) + 1,
        new.mean() + 0.3,
        np.quantile(added, 0.97) + 1,
        _spread((theirs - ours)[mask]) + 1,
        _spread((before - blur(before, 3))[mask]) + 1,
        np.square(new_detail - old_detail).mean() / sum(energies) + 0.01,
        energies[1] / energies[0],
        before[mask].mean() + 10,
        np.count_nonzero(mask),
    ]
    return Change(before, after, mask, np.log(np.array(amounts, np.float64)))


def _reduced(view: CloseUp) -> tuple[Floats, Floats, Mask]:
    """To about the model's size, unless a hairline would fade in it."""
    depth = cv2.distanceTransform(view.mask.view(np.uint8), cv2.DIST_L1, 3)[view.mask].astype(float)
    scale = min(1, max(WORKING_SIDE / side_of(view.mask.shape), THINNEST / (4 * np.median(depth))))
    shape = tuple(max(1, round(length * scale)) for length in view.mask.shape)
    before, after = (rgb(resize(picture, shape)).astype(np.float32) for picture in (view.before, view.after))
    cover = resize(view.mask.astype(np.float32), shape)
    return before, after, cover >= cover.max() / 4


def _spread(values: Floats) -> float:
    return float(np.sqrt(np.square(values).mean()))
