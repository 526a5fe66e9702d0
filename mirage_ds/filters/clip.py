"""CLIP's view of an edit: the whole frame for the paper's three conditions, and each part close up."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Sequence

from mirage_ds.errors import MirageError
from mirage_ds.filters.embedder import Embedder, Embedding
from mirage_ds.filters.evidence import SOUND, Words, change_in, words_for
from mirage_ds.filters.filter import Candidate, Figures
from mirage_ds.filters.forms import kind_score
from mirage_ds.filters.parts import CloseUp, brightened, close_ups
from mirage_ds.filters.region import part_score
from mirage_ds.settings import DEFAULT_CLIP, ClipRule, Design
from mirage_ds.text import in_words
from mirage_ds.types import Pixels, Reason, Similarities

CACHED_SOURCES = 4096


class ClipFilter:
    name = "clip"
    loader = f"{__name__}:load_scorer"
    reads_mask = False

    def spec(self, design: Design, *, painted: bool) -> str | None:
        spec = design.clip or ("none" if painted else DEFAULT_CLIP)
        return None if spec == "none" else spec

    def reason(self, figures: Figures, design: Design) -> Reason | None:
        return failed_condition(Similarities(**figures), design.clip_rule)

    def fields(self, figures: Figures) -> dict[str, object]:
        return {"similarities": Similarities(**figures)}


def failed_condition(similarities: Similarities, rule: ClipRule) -> Reason | None:
    """The first of C1 to C3 that fails. `paper` wants all three to hold, `lenient` any one."""
    conditions = (Reason.CLIP_C1, Reason.CLIP_C2, Reason.CLIP_C3)
    failed = [reason for reason, margin in zip(conditions, similarities.margins, strict=True) if margin < 0]
    tolerated = {"paper": 0, "lenient": 2}.get(rule, 3)
    return failed[0] if len(failed) > tolerated else None


def clip_prompts(category: str, defect: str) -> tuple[str, str]:
    """The defect prompt and the normal one. The defect comes early: CLIP drops all after 77 tokens."""
    product = in_words(category)
    return f"a photo of a {in_words(defect)} on a {product}", f"a photo of a flawless {product}"


class ClipScorer:
    locks_itself = True

    def __init__(self, model: Embedder) -> None:
        self.name, self._model = model.name, model
        self._sources: OrderedDict[object, Embedding] = OrderedDict()
        self._turn = threading.Lock()

    def score(self, items: Sequence[Candidate]) -> list[Figures]:
        """The four similarities of the whole frame."""
        keys = [(item.source.shape, hashlib.sha256(item.source.tobytes()).digest()) for item in items]
        with self._turn:
            prompts = [self._model.prompts(clip_prompts(item.category, item.defect)) for item in items]
            sources = self._cached({key: item.source for key, item in zip(keys, items, strict=True)})
            edits = self._model.pictures([item.image for item in items])
        return [
            Similarities(
                edited_defect=float(edit @ defect),
                edited_normal=float(edit @ normal),
                source_defect=float(sources[key] @ defect),
                source_normal=float(sources[key] @ normal),
            ).model_dump()
            for edit, key, (defect, normal) in zip(edits, keys, prompts, strict=True)
        ]

    def score_parts(self, items: Sequence[Candidate]) -> list[list[float]]:
        """For each item, the region scores of its mask's parts, in the order of their numbers."""
        views = [[] if each.mask is None else close_ups(each.source, each.image, each.mask) for each in items]
        pictures = [picture for parts in views for view in parts for picture in brightened(view)]
        with self._turn:
            words = [words_for(self._model, item.defect) for item in items]
            found = iter(self._model.pictures(pictures))

        def score(view: CloseUp, asked: Words, defect: str) -> float:
            change = change_in(view)
            damaged = part_score(change, next(found), next(found), asked, self._model.fingerprint)
            return min(damaged, kind_score(change, defect))

        return [
            [score(view, asked, item.defect) for view in parts]
            for parts, asked, item in zip(views, words, items, strict=True)
        ]

    def _cached(self, photos: dict[object, Pixels]) -> dict[object, Embedding]:
        new = [key for key in photos if key not in self._sources]
        self._sources.update(zip(new, self._model.pictures([photos[key] for key in new]), strict=True))
        found = {key: self._sources.pop(key) for key in photos}
        self._sources.update(found)
        while len(self._sources) > CACHED_SOURCES:
            self._sources.popitem(last=False)
        return found


def load_scorer(spec: str, device: str) -> ClipScorer:
    try:
        model = Embedder(spec, device)
        model.prompts(SOUND[:1])  # On a model's first use, this shows that its tokenizer works.
    except Exception as error:
        cause = " ".join(str(error).split())[:400].rstrip(".")
        raise MirageError(
            f"Cannot load the CLIP model {spec}: {cause}. Name another with --clip (ARCH/PRETRAINED, "
            "hf-hub:ORG/REPO or a folder), or run without the filter: --clip none."
        ) from None
    return ClipScorer(model)
