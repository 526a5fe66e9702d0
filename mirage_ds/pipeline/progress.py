"""How far each attempt has come. `stages` is the order in which a photo becomes a sample."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from mirage_ds.pipeline.category import CategoryBuild, Step
from mirage_ds.pipeline.editing import edit_step
from mirage_ds.pipeline.labelling import LabelTask, label_key, outcome_of
from mirage_ds.pipeline.placing import lost_region
from mirage_ds.pipeline.plan import Slot, deal, in_dealt_order
from mirage_ds.pipeline.tasks import MaskTask, PartsTask, ScoreTask
from mirage_ds.types import CORRECTED, Place
from mirage_ds.work.results import Edit, Label, Result, add_to_result, load_result
from mirage_ds.work.state import Attempt, CategoryState
from mirage_ds.work.workspace import Decision, Outcome


def stages(
    category: CategoryBuild, attempt: Attempt, result: Result | None, decision: Decision
) -> Step | Outcome:
    """Edit, compare, label, trim, score: the first that `result` lacks or, if it has them all, the outcome.

    A mask that a reviewer has corrected or accepted takes the place of the masker's, and is never trimmed.
    """

    def keep(part: str, key: str) -> Any:
        return partial(add_to_result, category.workspace, attempt.id, part, key)

    if result is None or _is_outdated(category, attempt, result):
        # No image model is asked for a sure reject. Nothing is stored, so that another region gets its try.
        if category.place_of(attempt) in (Place.REMOTE, Place.DEVICE) and (
            lost := lost_region(category, attempt)
        ):
            return outcome_of(category, attempt, Result.of_failure(category.state.editor, lost))
        return edit_step(category, attempt)
    if result.edit is None:
        return outcome_of(category, attempt, result)

    heat = None
    if masking := _masking(category, attempt, result):
        heat = result.heats.get(masking.key)
        if not heat:
            return Step(Place.DEVICE, masking, keep("heats", masking.key))

    def labelled(edit: Edit, mask: str | None, *, trimmed: bool = False) -> Step | Label | None:
        if (key := label_key(category, attempt, mask, heat)) in result.labels:
            return result.labels[key]
        work = LabelTask.of(category, attempt, edit, mask, heat, trimmed=trimmed)
        return Step(Place.CPU, work, keep("labels", key))

    fixed, parts = decision.mask or decision.seen, None
    label = labelled(result.edit, fixed or (None if heat else result.edit.exact))
    if isinstance(label, Label) and (judging := _judging(category, attempt, label)):
        # Accepting a trimmed mask needs no second look at it.
        earlier = (each for each in result.parts.values() if fixed and each.kept == fixed)
        if not (parts := next(earlier, None) or result.parts.get(judging.key)):
            return Step(Place.DEVICE, judging, keep("parts", judging.key))
        if parts.kept and category.trims and not fixed:
            label = labelled(result.edit, parts.kept, trimmed=True)
    if isinstance(label, Step):
        return label

    scores = []
    for scoring in _scorings(category, attempt, label.image, label.mask) if label else ():
        if scoring.key not in result.scores:
            return Step(Place.DEVICE, scoring, keep("scores", scoring.key))
        scores.append(result.scores[scoring.key])
    masker = CORRECTED if decision.mask else decision.seen_by
    return outcome_of(category, attempt, result, heat, label, scores, masker, parts)


def _is_outdated(category: CategoryBuild, attempt: Attempt, result: Result) -> bool:
    """A reviewer's decision holds for the pixels that were seen, so those are never painted again."""
    remakes = category.place_of(attempt) is Place.CPU and (
        attempt.real or attempt.id not in category.decisions
    )
    return remakes and result.made_for != category.made_for(attempt)


def _masking(category: CategoryBuild, attempt: Attempt, result: Result) -> MaskTask | None:
    if not (model := category.masker_model) or not result.edit or attempt.from_example:
        return None
    keywords = attempt.defect.keywords or (attempt.defect.name,)
    return MaskTask(model=model, source=attempt.photo.picture, edit=result.edit, keywords=keywords)


def _judging(category: CategoryBuild, attempt: Attempt, label: Label) -> PartsTask | None:
    if not (model := category.region_model) or not category.filters_for(attempt):
        return None
    return PartsTask(
        model=model,
        source=attempt.photo.picture,
        image=label.image,
        category=category.name,
        defect=attempt.defect.name,
        mask=label.mask,
    )


def _scorings(category: CategoryBuild, attempt: Attempt, image: str, mask: str) -> list[ScoreTask]:
    return [
        ScoreTask(
            model=model,
            filter=each.name,
            source=attempt.photo.picture,
            image=image,
            category=category.name,
            defect=attempt.defect.name,
            mask=mask if each.reads_mask else None,
        )
        for each, model in category.filters_for(attempt)
    ]


def next_step(category: CategoryBuild, attempt: Attempt) -> Step | Outcome:
    """From what is stored for the attempt. Notes the verdict of one that is finished."""
    result, decision = load_result(category.workspace, attempt.id), category.decision(attempt.id)
    step = stages(category, attempt, result, decision)
    if isinstance(step, Outcome):
        # What a reviewer rescues from the pipeline's rejects comes on top of --count.
        plain = stages(category, attempt, result, Decision()) if decision.mask else step
        rescued = isinstance(plain, Outcome) and plain.reason
        category.verdicts[attempt.id] = decision.publishes(step) and not rescued
    return step


def passed(category: CategoryBuild, attempt: Attempt) -> bool | None:
    """Whether the attempt counts towards --count; None until it is finished."""
    if attempt.id in category.stalled:
        return True
    if attempt.id not in category.verdicts:
        next_step(category, attempt)
    return category.verdicts.get(attempt.id)


def attempts(category: CategoryBuild) -> tuple[list[Attempt], list[Attempt]]:
    """All attempts so far, and those of them that wait for a verdict."""
    tried = category.given
    pending = [each for each in tried if passed(category, each) is None]
    count = category.design.count
    # Grafts go first, so that the editor makes up for those that find no place.
    grafts = round(count * category.design.graft_share) if any(category.shares(grafts=True)) else 0
    for shares, wanted in ((category.shares(grafts=True), grafts), (category.shares(grafts=False), None)):
        if wanted is None:
            wanted = count - sum(passed(category, each) is not False for each in tried if each.donor)
        dealt = deal(
            wanted if category.extends else 0,
            shares,
            lambda slot: passed(category, category.attempt(slot)),
            _held(category, shares, max(0, wanted)),
        )
        tried += map(category.attempt, dealt.tried)
        pending += map(category.attempt, dealt.pending)
    return tried, pending


def _held(category: CategoryBuild, shares: Sequence[float], count: int) -> set[Slot]:
    """The attempts that the plan goes on from: the dataset's samples, its rejects, and reviewed ones."""
    slots, written = (
        {name: slot for name, slot in category.slots.items() if shares[slot[0]]},
        category.written,
    )
    reviewed = {name for name, decision in category.decisions.items() if decision.keeps}
    earlier = {*written.members, *written.outcomes, *category.decisions} & slots.keys()
    # A reject whose result is lost is not worth a request.
    earlier = {n for n in earlier if n in written.members or n in reviewed or _is_stored(category, n)}
    verdicts = {name: passed(category, category.known[name]) for name in earlier}
    if None in verdicts.values():
        return {slots[name] for name in earlier}

    passing = {name for name in earlier if verdicts[name]}
    staying = passing & {*written.members, *category.waiting}
    if written.state and _mix(written.state) != _mix(category.state):
        # Another mix may move what was painted for nothing, but nothing else.
        free = {name for name in staying if category.place_of(category.known[name]) is Place.CPU}
        staying -= free - category.decisions.keys()
    lowered = written.count is not None and category.design.count < written.count
    first = in_dealt_order([slots[name] for name in passing & reviewed], shares)
    if lowered:
        others = in_dealt_order([slots[name] for name in staying - reviewed], shares, first)
        kept = set([*first, *others][:count])
        category.trimmed |= {name for name in staying if slots[name] not in kept}
    else:
        kept = {slots[name] for name in staying}
        kept.update([slot for slot in first if slot not in kept][: max(0, count - len(kept))])
    # The rejects of a larger dataset must not use up the replacements of a smaller one.
    last = dict(sorted(kept))
    return kept | {
        slots[name]
        for name in earlier - passing
        if not lowered or name in reviewed or slots[name][1] < last.get(slots[name][0], 0)
    }


def _mix(state: CategoryState) -> object:
    """What decides how many samples each defect gets."""
    return [(each.name, each.share) for each in state.defects], state.donors, state.design.graft_share


def _is_stored(category: CategoryBuild, name: str) -> bool:
    return name in category.verdicts or load_result(category.workspace, name) is not None


def outcomes(category: CategoryBuild) -> list[Outcome]:
    tried = (attempt for attempt in attempts(category)[0] if attempt.id not in category.stalled)
    return [step for attempt in tried if isinstance(step := next_step(category, attempt), Outcome)]
