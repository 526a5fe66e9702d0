"""Taking real defect photos into a category, and dealing its good photos out among them."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from mirage_ds.arrays import painted_out
from mirage_ds.console import console
from mirage_ds.errors import MirageError
from mirage_ds.files import digest, id_prefix
from mirage_ds.pipeline.photos import as_photo
from mirage_ds.sources.examples import Example as ExampleFile
from mirage_ds.sources.images import read_image, shared_depth
from mirage_ds.store.state import CategoryState, Example, Photo
from mirage_ds.store.workspace import Workspace, picture_name
from mirage_ds.text import some
from mirage_ds.types import GOOD, Mask, Pixels

if TYPE_CHECKING:
    from mirage_ds.detector.drafting import Drafter

GRAFTED_PHOTOS = 0.75
"""A graft ties its photo to its donor in every split, so some photos are left free."""


def with_examples(state: CategoryState, files: Sequence[ExampleFile], workspace: Workspace) -> CategoryState:
    """With `files` as its examples, and as its picked good photos."""
    bits, put = state.bits or shared_depth({each.path for each in files}), workspace.put
    picked = {}
    for each in (each for each in files if each.defect == GOOD):
        pixels = read_image(each.path, bits=bits)
        photo = as_photo(state.name, each.file, pixels, put(pixels))
        picked[photo.id] = photo
    if 2 * sum(photo.id in picked for photo in state.photos) > len(state.photos):
        raise MirageError(
            f"good/ in --examples is for the few photos that were wrongly flagged, but it has most photos of "
            f"{state.name}. Give --examples a folder of its own."
        )
    good, examples = {photo.picture: photo.file for photo in (*state.photos, *picked.values())}, {}
    drafts = _Drafts(state, workspace)
    for path, group in groupby((each for each in files if each.defect != GOOD), lambda each: each.path):
        kinds, pixels = list(group), read_image(path, bits=bits)
        if twin := good.get(picture_name(pixels)):
            raise MirageError(f"The example {path} is also among the good photos, as {twin}. Remove one.")
        name = f"{id_prefix(state.name)}real-{digest(state.name, picture_name(pixels))[:12]}"
        if kinds[0].marks:
            marks = {each.defect: each.read_mask(pixels.shape) for each in kinds}
            mask = kinds[0].read_whole_mask(pixels.shape)
        elif name in examples or (draft := drafts.of(name, kinds[0].file, pixels)) is None:
            continue
        else:
            marks, mask = {kinds[0].defect: draft}, draft
        examples[name] = Example(
            defect=max(marks, key=lambda name: marks[name].sum()),
            photo=Photo(
                id=name, file=kinds[0].file, picture=put(painted_out(pixels, mask)), shape=mask.shape
            ),
            image=put(pixels),
            mask=put(mask),
            area=np.count_nonzero(mask) / mask.size,
            marks={kind: put(each) for kind, each in marks.items()},
            drafted=not kinds[0].marks,
        )
    if drafts.unclear:
        console.print(
            f"{state.name}: no clear defect was found on {some(list(drafts.unclear.values()), 10)}, so "
            "they are not used. Outline them, or add good photos."
        )
    return state.but(
        examples=[examples[name] for name in sorted(examples)],
        picked=[picked[name] for name in sorted(picked)],
        unclear=dict.fromkeys(drafts.unclear, digest(state.studied)[:16]),
    )


class _Drafts:
    """A draft is made once, so that its grafts stay as they are."""

    def __init__(self, state: CategoryState, workspace: Workspace) -> None:
        self._state, self._workspace = state, workspace
        self.unclear: dict[str, str] = {}
        """Files by id."""

    def of(self, name: str, file: str, pixels: Pixels) -> Mask | None:
        for earlier in self._state.examples:
            if earlier.id == name and earlier.drafted and self._workspace.has(earlier.mask):
                return self._workspace.mask(earlier.mask)
        tried = self._state.unclear.get(name) == digest(self._state.studied)[:16]
        if (mask := None if tried else self._drafter.draft(pixels)) is None:
            self.unclear[name] = file
        return mask

    @cached_property
    def _drafter(self) -> "Drafter":
        from mirage_ds.detector.drafting import FEWEST_PHOTOS, Drafter

        photos = [photo for photo in self._state.photos if photo.id in self._state.studied]
        if len(photos) < FEWEST_PHOTOS:
            raise MirageError(
                f"Examples without masks need {FEWEST_PHOTOS} good photos. Add some, or outline them."
            )
        console.print(f"{self._state.name}: drafting masks for the examples that have none...")
        return Drafter((self._workspace.pixels(photo.picture) for photo in photos), photos[0].shape)


def deal_photos(state: CategoryState) -> dict[str, str]:
    """Give each good photo at most one donor, evenly. A photo keeps its donor where it can."""
    donors, photos = [example.id for example in state.examples], [photo.id for photo in state.photos]
    places = max(1, int(GRAFTED_PHOTOS * len(photos))) if donors else 0
    lacking = Counter(donors[place % len(donors)] for place in range(places))
    dealt = {}
    for photo in photos:
        if lacking[donor := state.donors.get(photo, "")]:
            dealt[photo], lacking[donor] = donor, lacking[donor] - 1
    return dealt | dict(zip((each for each in photos if each not in dealt), lacking.elements(), strict=False))
