"""A copy of each category's plan beside its replies, so that a backup of the replies alone is enough.

Which photo an attempt gets depends on the photos that there were at the time. Without the plan, a source
that has grown since would ask for other pictures than those that were bought.
"""

from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from mirage_ds.files import digest, write_if_changed
from mirage_ds.store.paths import replies_folder
from mirage_ds.store.state import CategoryState
from mirage_ds.types import Box, Defect, Record


class _Copy(Record):
    plan: dict[str, list[str]]
    windows: dict[str, Box]
    origin: str
    studied: list[str]
    defects: tuple[Defect, ...]
    defects_by: str
    proposer: str


def _prefix(category: str) -> str:
    return f"plan-{digest(category)[:12]}"


def back_up_plan(work: Path, out: Path, state: CategoryState) -> None:
    """Datasets that share `work` each have a file of their own."""
    file = replies_folder(work) / f"{_prefix(state.name)}-{digest(str(out.absolute()))[:8]}.json"
    write_if_changed(file, state.model_dump_json(include=set(_Copy.model_fields)))


def adopt_plan(works: list[Path], state: CategoryState) -> CategoryState:
    """A new category, with the stored plan that has most attempts on its photos, if any has one."""
    photos, copies = {photo.id for photo in state.photos}, []
    for work in works:
        for file in sorted(replies_folder(work).glob(f"{_prefix(state.name)}-*.json")):
            with suppress(ValidationError):
                copies.append(_Copy.model_validate_json(file.read_bytes()))

    def usable(copy: _Copy) -> int:
        return sum(photo in photos for planned in copy.plan.values() for photo in planned)

    if not ((best := max(copies, key=usable, default=None)) and usable(best)):
        return state
    if not state.defects and state.proposer == best.proposer:
        state = state.but(defects=best.defects, defects_by=best.defects_by)
    studied = list(dict.fromkeys(name for name in (*best.studied, *state.studied) if name in photos))
    return state.but(
        plan=best.plan, windows=best.windows, origin=best.origin, studied=studied[: len(state.studied)]
    )
