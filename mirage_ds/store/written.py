"""A category as it was last written: what its shards hold, and which decisions they reflect."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from mirage_ds.dataset.manifest import Manifest
from mirage_ds.dataset.verify import is_intact, read_rows
from mirage_ds.errors import MirageError
from mirage_ds.files import id_prefix
from mirage_ds.store.state import CategoryState, load_state
from mirage_ds.store.workspace import Decision, Outcome, Workspace
from mirage_ds.types import CORRECTED, Reason

_COLUMNS = ("id", "defect_type", "source_id", "source_file", "reviewed", "masker", "real", "donor_id")


@dataclass(frozen=True)
class Member:
    """A sample that the dataset holds."""

    id: str
    defect_type: str
    source_id: str
    source_file: str
    reviewed: bool
    masker: str
    real: bool = False
    donor_id: str = ""


class Written:
    """Empty for a category that has never been written. Each part is read when it is first needed."""

    def __init__(self, workspace: Workspace, manifest: Manifest, name: str) -> None:
        self._workspace, self._name = workspace, name
        self.category = manifest.categories.get(name)

    @cached_property
    def state(self) -> CategoryState | None:
        """None where the work folder has lost it."""
        return load_state(self._workspace.dataset, "written", self._name) if self.category else None

    @property
    def count(self) -> int | None:
        """The --count that it was built with; None for one that was imported."""
        count = self.category and self.category.making.settings.get("count")
        return count if isinstance(count, int) else None

    @property
    def by_model(self) -> bool:
        """Whether an image model made its samples."""
        return bool(self.category and self.category.making.prompt)

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        """By id. They are derived, so damage to their file loses nothing."""
        with suppress(MirageError):
            found = self._workspace.outcomes(self._name) if self.category else []
            return {outcome.sample.id: outcome for outcome in found}
        return {}

    @cached_property
    def shards_intact(self) -> bool:
        shards = self.category.shards if self.category else ()
        return all(is_intact(self._workspace.dataset, shard) for shard in shards)

    @cached_property
    def members(self) -> dict[str, Member]:
        """By id. Where a shard is damaged, the outcomes and the decisions tell what it held."""
        if self.shards_intact:
            shards = self.category.shards if self.category else ()
            return {
                row["id"]: Member(**row) for row in read_rows(self._workspace.dataset, shards, list(_COLUMNS))
            }
        decisions, members = self._workspace.decisions(), {}
        for name, outcome in self.outcomes.items():
            if (decision := decisions.get(name, Decision())).publishes(outcome):
                fields = outcome.sample.model_dump(include=set(_COLUMNS))
                members[name] = replace(Member(**fields), reviewed=decision.verdict == "accept")
        return members

    @cached_property
    def photos(self) -> dict[str, str]:
        """The files of its good photos, by id."""
        if self.state:
            return {photo.id: photo.file for photo in self.state.photos}
        folder = self._workspace.dataset
        shards = (
            [each for each in self.category.normal_shards if is_intact(folder, each)] if self.category else []
        )
        return {row["id"]: row["source_file"] for row in read_rows(folder, shards, ["id", "source_file"])}

    @cached_property
    def applied(self) -> dict[str, Decision]:
        """The decisions that would give these rows, for every attempt that has one."""
        members, applied = self.members, {}
        dropped = {
            name for name, outcome in self.outcomes.items() if name not in members and not outcome.reason
        }
        # After a kill the outcomes may be those of another run than the shards.
        if self.category and len(dropped) == self.category.making.rejects.get(Reason.REVIEWER):
            applied = dict.fromkeys(dropped, Decision(verdict="reject"))
        for name, outcome in self.outcomes.items():
            mask = outcome.mask if outcome.sample.masker == CORRECTED else None
            verdict = "accept" if name in members and members[name].reviewed else None
            if name in members and (mask or verdict):
                applied[name] = Decision.model_validate({"verdict": verdict, "mask": mask}).pinned(outcome)
        return applied

    def waiting(self, decisions: Mapping[str, Decision]) -> set[str]:
        """The attempts whose decisions would change the rows."""
        return {name for name, decision in decisions.items() if self._changes(name, decision)}

    def _changes(self, name: str, decision: Decision) -> bool:
        member, outcome = self.members.get(name), self.outcomes.get(name)
        if not member:
            return bool(outcome and (decision.keeps or decision.publishes(outcome)))
        if not outcome:
            return True
        if (decision.verdict == "accept") != member.reviewed or not decision.publishes(outcome):
            return True
        return decision.mask != (outcome.mask if member.masker == CORRECTED else None)


def own_decisions(decisions: Mapping[str, Decision], category: str) -> dict[str, Decision]:
    prefix = id_prefix(category)
    return {name: decision for name, decision in decisions.items() if name.startswith(prefix)}


def waiting_decisions(workspace: Workspace, manifest: Manifest) -> dict[str, int]:
    """How many decisions have yet to reach the shards, for each category that has any."""
    decisions, counts = workspace.decisions(), {}
    for name in manifest.categories:
        if waiting := Written(workspace, manifest, name).waiting(own_decisions(decisions, name)):
            counts[name] = len(waiting)
    return counts
