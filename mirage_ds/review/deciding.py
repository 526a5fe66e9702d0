"""What the review page may change. Each change is checked against what the reviewer saw."""

import numpy as np

from mirage_ds.errors import MirageError
from mirage_ds.pages.server import Conflict
from mirage_ds.review.reviews import Reviews, mask_of, shown, withdrawn
from mirage_ds.review.steps import Seen, Step
from mirage_ds.sources.images import read_image, read_mask
from mirage_ds.store.sites import is_beside, product_in
from mirage_ds.store.state import load_state
from mirage_ds.store.workspace import Decision, Outcome, Region, picture_name
from mirage_ds.types import Mask, Pixels

_CHOSEN = {"verdict", "mask"}
"""The fields of a decision that a reviewer sets."""


def decide(reviews: Reviews, seen: Seen, change: Decision) -> Step[Decision]:
    """Apply the fields that `change` sets."""
    outcome, _, before = reviews.attempt(seen.id)
    fields = change.model_dump(include=_CHOSEN, exclude_unset=True)
    about_the_mask = change.verdict == "accept" or "mask" in fields
    after = before.but(**fields)
    if after != before:
        if seen.picture != shown(outcome) or (about_the_mask and seen.mask != mask_of(outcome, before)):
            raise Conflict("A build or another tab changed this sample. Look again, then decide.")
        if change.mask is not None:
            _check_mask(reviews, outcome, read_mask(reviews.picture(change.mask)))
        after = after.pinned(outcome)
        _store(reviews, outcome, after)
    return Step(id=seen.id, before=before, after=after)


def undo(reviews: Reviews, step: Step[Decision]) -> Step[Decision]:
    """Take back the fields that `step` changed, and no others."""
    outcome, _, now = reviews.attempt(step.id)
    own = {name for name in _CHOSEN if getattr(step.before, name) != getattr(step.after, name)}
    back = now.but(**step.before.model_dump(include=own))
    if back != now:
        replaced = now.model_dump(include=own) != step.after.model_dump(include=own)
        if replaced or ("mask" in own and now.verdict == "accept" != step.after.verdict):
            raise Conflict(f"Another tab has since decided on {step.id}, so it stays as it is.")
        # An earlier accept comes back with the mask that it was given for.
        whole = back.model_dump(include=_CHOSEN) == step.before.model_dump(include=_CHOSEN)
        back = step.before if whole else back.pinned(outcome)
        _store(reviews, outcome, back)
    return Step(id=step.id, before=now, after=back)


def _store(reviews: Reviews, outcome: Outcome, decision: Decision) -> None:
    for name in decision.pictures:
        reviews.picture(name)
    if decision.verdict == "accept" and withdrawn(outcome, decision):
        raise MirageError("This mask was cleared. Build again to see the pipeline's, or draw another.")
    if decision.verdict == "accept" and not mask_of(outcome, decision):
        remedy = "Draw one with the brush first." if outcome.edit else "It has no edit to draw one on."
        raise MirageError(f"A sample without a mask cannot be accepted. {remedy}")
    reviews.workspace.decide(outcome.sample.id, decision)


def store_mask(reviews: Reviews, outcome: Outcome, mask: Mask) -> str:
    """Keep a drawn mask that suits the attempt, and give its name for a decision."""
    _check_mask(reviews, outcome, mask)
    return reviews.workspace.put(mask)


def _check_mask(reviews: Reviews, outcome: Outcome, mask: Mask) -> None:
    if not outcome.edit:
        raise MirageError("This attempt has no edit to draw a mask on.")
    source = reviews.workspace.pixels(outcome.source)
    _check_size(mask, source)
    if not mask.any():
        raise MirageError("The mask is empty. To drop the sample, reject it.")
    if np.array_equal(source[mask], reviews.workspace.pixels(outcome.edit)[mask]):
        raise MirageError("The edit changed nothing under this mask. Draw it over the defect.")


def _check_size(mask: Mask, photo: Pixels) -> None:
    height, width = photo.shape[:2]
    if mask.shape != (height, width):
        raise MirageError(f"The mask is {mask.shape[1]} x {mask.shape[0]}, its photo {width} x {height}.")


def lies_beside(reviews: Reviews, outcome: Outcome, photo: str, mask: Mask) -> bool:
    """Whether a region that was drawn on this photo misses the product."""
    _check_size(mask, read_image(reviews.picture(photo)))
    state = load_state(reviews.workspace.dataset, "started", outcome.sample.category)
    return bool(state and is_beside(mask, product_in(reviews.workspace, state.studied_pictures, photo)))


def draw_region(reviews: Reviews, outcome: Outcome, photo: str, mask: Mask, seen: str) -> Region | None:
    """Give the attempt's defect type a region in place of the one `seen`. An empty mask removes it."""
    _check_size(mask, read_image(reviews.picture(photo)))
    present = reviews.region(outcome)
    if (present.mask if present else "") not in (seen, picture_name(mask) if mask.any() else ""):
        raise Conflict("Another tab changed this region, so it stays as it is.")
    sample = outcome.sample
    reviews.workspace.save_region(sample.category, sample.defect_type, photo, mask if mask.any() else None)
    return reviews.region(outcome)
