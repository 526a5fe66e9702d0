"""How far each attempt has come. `stages` is the order in which a photo becomes a sample."""

from functools import partial
from typing import Any

from mirage_ds.pipeline.category import CategoryBuild, Step
from mirage_ds.pipeline.deriving import Derived, derive
from mirage_ds.pipeline.editing import edit_step
from mirage_ds.pipeline.labelling import LabelTask, label_key, outcome_of
from mirage_ds.pipeline.placing import lost_region, without_parts
from mirage_ds.pipeline.tasks import MaskTask, PartsTask, ScoreTask
from mirage_ds.store.results import Edit, Label, Result, add_to_result, load_result
from mirage_ds.store.state import Attempt
from mirage_ds.store.workspace import Decision, Outcome
from mirage_ds.types import CORRECTED, Place


def stages(
    category: CategoryBuild, attempt: Attempt, result: Result | None, decision: Decision
) -> Step | Outcome:
    """Edit, compare, label, trim, score: the first that `result` lacks or, if it has them all, the outcome.

    A mask that a reviewer has corrected or accepted takes the place of the masker's, and is never trimmed.
    """

    def keep(part: str, key: str) -> Any:
        return partial(add_to_result, category.workspace, attempt.id, part, key)

    if result is None or _is_outdated(category, attempt, result):
        # No image model is asked for a sure reject. Nothing is stored, so that other options get their try.
        if category.place_of(attempt) in (Place.REMOTE, Place.DEVICE):
            sure = lost_region(category, attempt)
        else:
            sure = None if attempt.from_example else without_parts(category, attempt.defect)
        if sure:
            return outcome_of(category, attempt, Result.of_failure(category.state.editor, sure))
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
    undecided = category.decision(attempt.id) == Decision()
    remakes = category.place_of(attempt) is Place.CPU and (attempt.real or undecided)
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
        category.run.verdicts[attempt.id] = decision.publishes(step) and not rescued
        if step.image and step.mask:
            category.run.labels[attempt.id] = step.image, step.mask
    return step


def derived(category: CategoryBuild) -> Derived:
    def passed(attempt: Attempt) -> bool | None:
        if attempt.id not in category.run.verdicts:
            next_step(category, attempt)
        return category.run.verdicts.get(attempt.id)

    return derive(
        category.plan,
        category.design,
        category.past,
        passed,
        paints=category.state.paints,
        extends=category.orders.extends,
        stalled=category.run.stalled,
        paused={defect.name for defect in category.state.defects if without_parts(category, defect)},
    )


def outcomes(category: CategoryBuild) -> list[Outcome]:
    tried = (attempt for attempt in derived(category).tried if attempt.id not in category.run.stalled)
    return [step for attempt in tried if isinstance(step := next_step(category, attempt), Outcome)]
