"""Nothing that cost money or a person's time leaves a dataset unless the user says so.

`check_plan` asks before anything is spent, and `check_rows` asks again where the shards are replaced.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from mirage_ds.console import console
from mirage_ds.errors import MirageError
from mirage_ds.files import is_example
from mirage_ds.iterating import grouped
from mirage_ds.pipeline.category import CategoryBuild
from mirage_ds.pipeline.editing import edit_step, request_of
from mirage_ds.pipeline.progress import derived
from mirage_ds.store.repair import repair
from mirage_ds.store.results import delete_result, load_result
from mirage_ds.store.state import Attempt, CategoryState
from mirage_ds.store.workspace import Decision, Outcome
from mirage_ds.store.written import Member
from mirage_ds.text import some
from mirage_ds.types import CORRECTED, Place, Reason

_NO_RECORD = "work/ no longer has the record of how they were made: restore it, or build into another --out"
_DAMAGED = "their files in work/ are damaged or gone, and cannot be made again: restore work/ from a backup"
_PICTURE_OPTIONS = ("editor", "seed", "prompt", "roi", "min_area", "max_area")
_JUDGING_OPTIONS = {"masker", "threshold", "clip", "clip_rule", "roi", "min_area", "max_area", "full_frame"}


class WouldLose(MirageError):
    """The command would drop samples that the user has not given up."""


def mend(category: CategoryBuild) -> None:
    """Restore lost decisions, pictures and results, and note the decisions that are beyond repair."""
    workspace, written = category.workspace, category.written
    lost = (
        {}
        if category.orders.discard
        else {n: d for n, d in written.applied.items() if n not in category.run.decisions}
    )
    for name, decision in (lost | category.run.decisions).items():
        if name in written.outcomes and not decision.seen:
            decision = decision.pinned(written.outcomes[name])
        if decision != category.run.decisions.get(name):
            category.decide(name, decision)
    missing = repair(workspace, category.state, written, category.run.decisions, category.orders.files)
    reviewed = {
        name: each for name, each in category.run.decisions.items() if each.keeps and name in category.known
    }
    for name in reviewed:
        if category.place_of(category.known[name]) is Place.CPU and not load_result(workspace, name):
            _paint_again(category, name)
    for name, decision in reviewed.items():
        if any(not workspace.has(picture) for picture in decision.pictures & missing):
            category.run.beyond_repair.add(name)
    for name in category.run.beyond_repair if category.orders.discard else ():
        category.decide(name, Decision())


def _paint_again(category: CategoryBuild, name: str) -> None:
    """A decision holds only for the pixels that were seen, and another version may paint others."""
    work = edit_step(category, category.known[name]).work
    assert callable(work)
    work()
    result, seen = load_result(category.workspace, name), category.written.outcomes.get(name)
    if not (result and result.edit and seen and result.edit.picture == seen.edit):
        delete_result(category.workspace, name)
        category.run.beyond_repair.add(name)


def check_plan(categories: Sequence[CategoryBuild]) -> None:
    """Refuse what is already known to lose samples, or to buy one of them again."""
    problems = []
    for category in (each for each in categories if not each.orders.discard):
        written, stored = category.written, category.written.category
        if stored and not written.shards_intact and not written.outcomes and _cost_something(category):
            problems.append(f"{category.name}: a shard is damaged, and {_NO_RECORD}.")
        elif stored and not written.state and (count := _rejects_lost(category)):
            problems.append(f"{category.name}: {count} rejected sample(s) would return, as {_NO_RECORD}.")
        causes = {name: _obstacle(category, member) for name, member in _protected(category).items()}
        problems += _describe(category, causes)
    _refuse(problems)
    for category in categories:
        _announce(category)


def check_rows(category: CategoryBuild, outcomes: Sequence[Outcome], kept: Collection[str]) -> None:
    """Refuse to replace the shards by `kept` where that would lose a sample."""
    if category.orders.discard:
        return
    by_id, causes = {outcome.sample.id: outcome for outcome in outcomes}, {}
    trimmed = derived(category).trimmed
    for name, member in _protected(category).items():
        if name in kept or (name in trimmed and "count" not in category.orders.in_passing):
            continue
        if name in trimmed:
            causes[name] = "--count would go back to a lower value: name the count that you want"
        elif name not in by_id:
            causes[name] = _obstacle(category, member) or _DAMAGED
        elif not (_rejudged(category) or name in category.run.decisions):
            causes[name] = f"they would now be rejected as {by_id[name].reason}, though no option has changed"
    _refuse(_describe(category, causes))


def _standing(category: CategoryBuild, member: Member) -> str | None:
    """What makes the sample worth keeping; None for one that can be made again for nothing."""
    decision = category.run.decisions.get(member.id)
    if decision.verdict == "accept" if decision else member.reviewed:
        return "accepted"
    if decision.mask if decision else member.masker == CORRECTED:
        return "corrected"
    if member.real or category.written.count is None:
        return "imported" if category.written.count is None else "real"
    return "bought" if category.written.by_model and not member.donor_id else None


def _cost_something(category: CategoryBuild) -> bool:
    stored = category.written.category
    assert stored
    return bool(category.written.by_model or stored.reviewed or category.written.count is None)


def _rejects_lost(category: CategoryBuild) -> int:
    assert category.written.category
    rejected = category.written.category.making.rejects.get(Reason.REVIEWER, 0)
    return max(0, rejected - sum(each.verdict == "reject" for each in category.run.decisions.values()))


def _protected(category: CategoryBuild) -> dict[str, Member]:
    """The members that are worth keeping, less those that the user has given up."""
    last, state = category.written.state, category.state
    other_editor = last and last.editor != state.editor and "editor" not in category.orders.in_passing
    # A provider's default model may change with an upgrade, which is no choice of the user's.
    chosen = last and (last.design.editor != state.design.editor or category.own_code)
    return {
        name: member
        for name, member in category.written.members.items()
        if (standing := _standing(category, member))
        and category.decision(name).verdict != "reject"
        and member.defect_type not in state.removed_defects
        and not (standing == "bought" and other_editor and chosen)
    }


def _obstacle(category: CategoryBuild, member: Member) -> str | None:
    """Why the member cannot be derived from the present inputs without buying it again, if it cannot."""
    attempt, last = category.known.get(member.id), category.written.state
    if attempt and _is_at_hand(category, attempt, member):
        return None
    if not last:
        return _NO_RECORD
    causes = _damage(category) if attempt else _changes(category, member, last)
    return next(cause for applies, cause in causes if applies)


def _is_at_hand(category: CategoryBuild, attempt: Attempt, member: Member) -> bool:
    undecided = (member.reviewed or member.masker == CORRECTED) and member.id not in category.run.decisions
    return not (undecided or member.id in category.run.beyond_repair) and bool(
        category.place_of(attempt) is Place.CPU
        or member.id in category.orders.edited
        or load_result(category.workspace, member.id)
        or (category.editor and category.client.replies.find(request_of(category, attempt)[0]))
    )


def _damage(category: CategoryBuild) -> list[tuple[bool, str]]:
    again = f"their results are damaged: build with --editor {category.design.editor} to derive them again"
    return [
        (category.state.imported is not None, "their files in work/ are damaged: import them again"),
        (category.own_code and not category.editor, again),
        (True, _DAMAGED),
    ]


def _changes(category: CategoryBuild, member: Member, last: CategoryState) -> list[tuple[bool, str]]:
    """What may have taken its attempt out of the plan, the likeliest first."""
    state, photos = category.state, some(category.lost_photos, 10)
    changed = [name for name in _PICTURE_OPTIONS if getattr(last.design, name) != getattr(state.design, name)]
    flags = " and ".join(f"--{name.replace('_', '-')}" for name in changed)
    lost = member.source_id not in {photo.id for photo in state.photos}
    return [
        (state.imported is not None, "they are not among the files of this import"),
        (member.real or is_example(member.donor_id), "the --examples have changed: put them back"),
        (lost, f"SOURCE no longer gives the photos {photos}: put them back"),
        (bool(changed), f"another {flags} makes other pictures: change it back, or build into another --out"),
        (last.editor != state.editor, f"they were made by {last.editor}: name it with --editor"),
        (True, "their defects or regions have changed or left the catalogue: change them back"),
    ]


def _rejudged(category: CategoryBuild) -> bool:
    """Whether the user has changed anything that decides which edits pass."""

    def judging(state: CategoryState) -> object:
        options = state.design.model_dump(include=_JUDGING_OPTIONS)
        return options, state.roi, state.calibration, state.defects, state.regions

    return category.written.state is not None and judging(category.written.state) != judging(category.state)


def _describe(category: CategoryBuild, causes: Mapping[str, str | None]) -> list[str]:
    by_cause = grouped((cause, category.written.members[name]) for name, cause in causes.items() if cause)
    lines = []
    for cause, members in by_cause.items():
        counts = Counter(_standing(category, member) for member in members)
        which = " and ".join(f"{count} {standing}" for standing, count in counts.items())
        ids = some([member.id for member in members], 2)
        lines.append(f"{category.name}: {which} sample(s) would go ({ids}), because {cause}.")
    return lines


def _refuse(problems: Sequence[str]) -> None:
    if problems:
        remedy = "The dataset is unchanged. To give them up, run the build or the import with --discard."
        raise WouldLose("\n".join([*problems, remedy]))


def _announce(category: CategoryBuild) -> None:
    if category.lost_photos:
        console.print(
            f"{category.name}: these photos leave, with their samples: {some(category.lost_photos)}."
        )
    last = category.written.state
    if last and last.editor != category.state.editor and not last.paints:
        console.print(
            f"{category.name}: the samples of {last.editor} are set aside. "
            f"--editor {last.design.editor} brings them back for free."
        )
