"""Count the real defects and the decoys that each rule of the filter keeps."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
from numpy.random import Generator

from mirage_ds.align.drift import jpeg
from mirage_ds.align.pair import align
from mirage_ds.arrays import blur
from mirage_ds.bench import filter_decoys as decoys
from mirage_ds.editors.painter import Limits
from mirage_ds.editors.procedural import Procedural
from mirage_ds.errors import MirageError
from mirage_ds.filters.clip import ClipScorer, failed_condition
from mirage_ds.filters.filter import Candidate
from mirage_ds.filters.region import PASS
from mirage_ds.masks.compose import compose
from mirage_ds.sources.images import read_image, read_mask
from mirage_ds.sources.pairs import PairFiles
from mirage_ds.types import Defect, Mask, Pair, Pixels, Rejected, Similarities

DEFECTS, REDRAWN, RETOUCHED = "real defects", "redrawn", "retouched"
DRAWINGS = decoys.PASTED | decoys.UNSEEN
KINDS = (*decoys.PASTED, RETOUCHED, *decoys.UNSEEN, REDRAWN)
WRONG_KINDS = "damage of another kind"
_MIX_UPS = (("stain", "crack"), ("crack", "stain"), ("scratch", "hole"), ("residue", "hair"))
"""What is painted, and what was asked for."""


@dataclass
class Kept:
    """Of `edits` of one kind, how many each rule keeps."""

    kind: str
    edits: int = 0
    region: int = 0
    paper: int = 0
    lenient: int = 0


def cases(rows: Iterable[PairFiles], per_pair: int, seed: int) -> Iterator[tuple[str, Candidate]]:
    """Each pair's own defect, and decoys on its source, blended as a build would publish them.

    A pair without a defect gets a painted one, under the name of another kind.
    """
    kinds, mix_ups, rng = cycle(KINDS), cycle(_MIX_UPS), np.random.default_rng(seed)
    for row in rows:
        assert row.mask is not None
        source, truth = read_image(row.source), read_mask(row.mask)
        try:
            pair = align(source, read_image(row.edited))
        except Rejected as rejected:
            raise MirageError(f"The pair {row.id} cannot be aligned: {rejected}. Leave it out.") from None
        edits = [(DEFECTS, pair.edited, truth)]
        edits += [(kind, *_decoy(kind, pair, truth, rng)) for kind in islice(kinds, per_pair)]
        for kind, edit, mask in edits:
            if mask.any():
                image = compose(source, edit, mask, rng)
                yield kind, Candidate(source, image, row.category or "part", row.defect or "defect", mask)
        if not truth.any():
            with suppress(Rejected):
                yield WRONG_KINDS, _mixed_up(source, row.category or "part", *next(mix_ups), rng.spawn(1)[0])


def _mixed_up(source: Pixels, category: str, painted: str, asked: str, rng: Generator) -> Candidate:
    defect = Defect(name=painted, description="")
    painting = Procedural().study([source]).paint(source, defect, Limits(), rng)
    return Candidate(source, painting.image, category, asked, painting.mask)


def _decoy(kind: str, pair: Pair, truth: Mask, rng: Generator) -> tuple[Pixels, Mask]:
    if kind in DRAWINGS:
        image, mask = decoys.pasted(pair.source, DRAWINGS[kind], rng)
        return jpeg(image, 88), mask
    mask = decoys.patch(pair.source, rng)
    if kind == RETOUCHED:
        return decoys.retouched(pair.source, mask, rng), mask
    return pair.edited, mask & (blur(truth.astype(np.float32), 4) == 0)


def count_kept(scorer: ClipScorer, edits: Iterable[tuple[str, Candidate]]) -> list[Kept]:
    """The real defects first, all decoys together second, and then each kind of decoy."""
    counts = {kind: Kept(kind) for kind in (DEFECTS, "all decoys", *KINDS, WRONG_KINDS)}
    for kind, item in edits:
        whole, parts = Similarities(**scorer.score([item])[0]), scorer.score_parts([item])[0]
        for kept in (counts[name] for name in ([kind, "all decoys"] if kind in KINDS else [kind])):
            kept.edits += 1
            kept.region += max(parts) >= PASS
            kept.paper += not failed_condition(whole, "paper")
            kept.lenient += not failed_condition(whole, "lenient")
    return [kept for kept in counts.values() if kept.edits]
