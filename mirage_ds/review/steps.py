"""How the review page asks for changes, and takes them back."""

from collections.abc import Callable, Iterable
from typing import Any

from flask import Response, jsonify

from mirage_ds.errors import MirageError
from mirage_ds.types import Record


class Seen(Record):
    """A sample as the page showed it."""

    id: str
    picture: str
    mask: str | None


class Change[Said: Record](Record):
    samples: list[Seen]
    decision: Said


class Step[Said: Record](Record):
    """One change to one decision. The page keeps it for undo."""

    id: str
    before: Said
    after: Said


class Undo[Said: Record](Record):
    steps: list[Step[Said]]


def take(changes: Iterable[Callable[[], Step[Any]]], card_of: Callable[[str], object]) -> Response:
    """Make every change that can be made. It is an error only if none can."""
    steps, refusals = [], []
    for change in changes:
        try:
            steps.append(change())
        except MirageError as refusal:
            refusals.append(refusal)
    if refusals and not steps:
        raise refusals[0]
    cards = [card_of(step.id) for step in steps]
    return jsonify(cards=cards, steps=[step.model_dump() for step in steps], refused=[*map(str, refusals)])
