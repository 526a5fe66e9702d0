"""Which options a category goes on with, when a build names only some."""

from typing import Any

from mirage_ds.settings import Design, Settings, validate
from mirage_ds.work.state import CategoryState, Memory, Shelf

_PER_KIND_OF_EDITOR = ("defects", "vlm", "prompt", "masker", "threshold", "clip", "buy")


def design_of(options: dict[str, Any]) -> Design:
    return Design(**validate(options).given_design())


def inherited(
    settings: Settings, last: CategoryState | Memory, editor: str, *, paints: bool
) -> dict[str, Any]:
    """The last values of the options that `settings` leaves out.

    Painters and image models each have a catalogue, a masker and a filter of their own.
    """
    if settings.defaults:
        return {}
    given, design = settings.given_design(), last.design
    kept = design.model_dump(exclude_defaults=True)
    if paints != last.paints:
        shelf = last.shelf if isinstance(last, CategoryState) else None
        design = shelf.design if shelf else Design()
        kept = {name: value for name, value in kept.items() if name not in (*_PER_KIND_OF_EDITOR, "price")}
        kept |= design.model_dump(include={*_PER_KIND_OF_EDITOR, "price"}, exclude_defaults=True)
    stale = ["price"] if editor != design.editor else []
    stale += ["threshold"] if given.get("masker", design.masker) != design.masker else []
    stale += ["defects"] if "vlm" in given else ["vlm"] if "defects" in given else []
    return {name: value for name, value in kept.items() if name not in {*stale, *given}}


def swap_shelf(state: CategoryState) -> None:
    """Put away what belongs to this kind of editor, and take out what belonged to the other."""
    fields = {name: getattr(state, name) for name in Shelf.model_fields}
    taken, state.shelf = state.shelf or Shelf(), Shelf(**fields)
    state.defects, state.defects_by, state.proposer = taken.defects, taken.defects_by, taken.proposer
    state.design = state.design.model_copy(update={"defects": taken.design.defects})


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
