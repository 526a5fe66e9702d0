"""Which options a category goes on with, when a build names only some."""

from collections.abc import Sequence
from typing import Any

from mirage_ds.settings import Design, Settings, validate
from mirage_ds.store.state import CategoryState, Setup

_OF_THE_PHOTOS = {"examples", "graft_share", "licence", "credit"}
"""They hold for every editor."""
_OF_ONE_KIND = {"defects", "vlm", "prompt", "masker", "threshold", "clip", "buy", "price"}
"""They do not pass between a painter and an image model."""


def design_of(options: dict[str, Any]) -> Design:
    return Design(**validate(options).given_design())


def resolve(settings: Settings, setups: Sequence[Setup], wanted: Setup) -> tuple[Setup, dict[str, Any]]:
    """What a build with the `wanted` editor starts from, and the options that it inherits.

    `setups` holds what each editor last had, the latest first. Going back to an editor brings back all of
    it, so that the same requests are made. A new editor takes the latest options, but those of its kind from
    the latest of that kind.
    """
    last, given = setups[0], settings.given_design()
    own = next((each for each in setups if each.is_of(wanted)), None)
    start = own or next((each for each in setups if each.paints == wanted.paints), Setup())
    if settings.defaults:
        return start, {}
    taken = Design.model_fields.keys() - _OF_THE_PHOTOS if own else _OF_ONE_KIND
    kept = last.design.model_dump(exclude=taken, exclude_defaults=True)
    kept |= start.design.model_dump(include=taken, exclude_defaults=True)
    stale = [] if own else ["price"]
    stale += ["threshold"] if given.get("masker", start.design.masker) != start.design.masker else []
    stale += ["defects"] if "vlm" in given else ["vlm"] if "defects" in given else []
    return start, {name: kept[name] for name in Design.model_fields if name in kept.keys() - {*stale, *given}}


def changed_in_passing(settings: Settings, flags: set[str], state: CategoryState) -> set[str]:
    """The options that this run would reset without the user having named a new value for them.

    That is so under --defaults, and where a recipe's value takes over from a flag that was left out.
    """
    given = settings.given_design().keys()
    forgotten = Design.model_fields.keys() - given if settings.defaults else set()
    return forgotten | (given - flags) & set(state.by_flag)


def as_flag(name: str, value: object) -> str:
    flag = f"--{name.replace('_', '-')}"
    if value is False:
        return f"--no-{flag[2:]}"
    return flag if value is True or name in ("prompt", "credit", "base_url") else f"{flag} {value}"
