"""Which options a category goes on with, when a build names only some."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from mirage_ds.editors.registry import loads_code
from mirage_ds.settings import Design, Settings, validate
from mirage_ds.store.state import CategoryState, Memory, SetAside, Setup

_OF_THE_PHOTOS = {"examples", "graft_share", "licence", "credit"}
"""They hold for every editor."""
_OF_ONE_KIND = {"defects", "vlm", "prompt", "masker", "threshold", "clip", "buy", "price"}
"""They do not pass between a painter and an image model."""


def design_of(options: dict[str, Any]) -> Design:
    return Design(**validate(options).given_design())


class Resolved(NamedTuple):
    state: CategoryState
    """Its defects are empty where they must be chosen anew."""
    inherited: dict[str, Any]
    in_passing: set[str]
    """The options that are reset although the user named no new value for them.

    That is so under --defaults, and where a recipe's value takes over from a flag that was left out.
    """


def resolve(
    settings: Settings,
    flags: set[str],
    state: CategoryState,
    memory: Memory,
    wanted: Setup,
    members: Callable[[], Iterable[str]],
) -> Resolved:
    """A category's options for the `wanted` editor. `members` gives the samples of its last one.

    Going back to an editor brings back all that it had, so that the same requests are made. A new editor
    takes the latest options, but those of its kind from the latest of that kind.
    """
    given, last = settings.given_design(), state if state.editor else memory
    setups: list[Setup] = [last, *state.earlier]
    own = next((each for each in setups if each.is_of(wanted)), None)
    start = own or next((each for each in setups if each.paints == wanted.paints), Setup())
    inherited = {} if settings.defaults else _inherited(given, last.design, start.design, returning=bool(own))
    design = design_of(inherited | given).but(editor=wanted.design.editor)

    earlier = state.earlier
    if state.editor and not state.is_of(wanted):
        leaving = SetAside(members=tuple(members()), **state.model_dump(include=set(Setup.model_fields)))
        earlier = [each for each in (leaving, *earlier) if not each.is_of(wanted)]
    # A category keeps the painter's kinds that it began with, and so its samples, over an upgrade.
    anew = not own or settings.defaults or design.parts > start.design.parts or loads_code(design.editor)
    new_kinds = wanted.paints and anew and not (start.proposer or design.defects)
    now = state.but(
        design=design,
        editor=wanted.editor,
        paints=wanted.paints,
        defects=() if new_kinds or design.defects != start.design.defects else start.defects,
        defects_by=start.defects_by,
        proposer=start.proposer,
        earlier=earlier,
        roi=state.roi if design.roi == state.design.roi else None,
        editor_licence=state.editor_licence if wanted.editor == state.editor else None,
        by_flag=sorted(set(state.by_flag) - given.keys() | given.keys() & flags),
    )
    forgotten = Design.model_fields.keys() - given.keys() if settings.defaults else set()
    return Resolved(now, inherited, forgotten | (given.keys() - flags) & set(state.by_flag))


def _inherited(given: dict[str, Any], last: Design, start: Design, *, returning: bool) -> dict[str, Any]:
    taken = Design.model_fields.keys() - _OF_THE_PHOTOS if returning else _OF_ONE_KIND
    kept = last.model_dump(exclude=taken, exclude_defaults=True)
    kept |= start.model_dump(include=taken, exclude_defaults=True)
    stale = [] if returning else ["price"]
    stale += ["threshold"] if given.get("masker", start.masker) != start.masker else []
    stale += ["defects"] if "vlm" in given else ["vlm"] if "defects" in given else []
    return {name: kept[name] for name in Design.model_fields if name in kept.keys() - {*stale, *given}}


def as_flag(name: str, value: object) -> str:
    flag = f"--{name.replace('_', '-')}"
    if value is False:
        return f"--no-{flag[2:]}"
    return flag if value is True or name in ("prompt", "credit", "base_url") else f"{flag} {value}"
