"""From finished categories and the reviewer's decisions to the dataset's rows."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mirage_ds import __version__
from mirage_ds.dataset.manifest import Category, Making, Manifest
from mirage_ds.dataset.verify import damaged_files
from mirage_ds.dataset.writing import Contents, write_dataset
from mirage_ds.editors.prompts import DEFAULT_PROMPT
from mirage_ds.files import digest
from mirage_ds.pipeline import progress
from mirage_ds.pipeline.category import EXACT, CategoryBuild
from mirage_ds.pipeline.editing import GRAFT, REAL
from mirage_ds.pipeline.guard import check_rows
from mirage_ds.store.state import CategoryState, load_seal, save_seal, save_state
from mirage_ds.store.workspace import Outcome
from mirage_ds.types import DRAFTED, Reason, Row, Sample

# The others can hold a path or an address, and the manifest is published.
_PUBLIC_SETTINGS = {"count", "seed", "min_area", "max_area", "full_frame"}


def lineage(state: CategoryState) -> str:
    return digest(state.editor, state.design.seed, state.origin)[:16]


def assemble(category: CategoryBuild, outcomes: Sequence[Outcome]) -> Contents:
    workspace = category.workspace
    samples: list[Row] = []
    rejects: Counter[str] = Counter()
    for outcome in outcomes:
        decision = category.decision(outcome.sample.id)
        if outcome.image and outcome.mask and decision.publishes(outcome):
            sample = outcome.sample.but(reviewed=decision.verdict == "accept")
            samples.append(Row(sample, workspace.picture(outcome.image), workspace.picture(outcome.mask)))
        else:
            rejects[outcome.reason or Reason.REVIEWER] += 1
    picked = {photo.id: photo for photo in category.state.picked}
    normals = [
        Row(
            Sample(
                id=name,
                source_id=name,
                source_file=photo.file,
                category=category.name,
                reviewed=name in picked,
            ),
            workspace.picture(photo.picture),
        )
        for name, photo in (picked | {photo.id: photo for photo in category.state.photos}).items()
    ]
    return Contents(_making(category, outcomes, rejects), samples, normals)


def write(out: Path, categories: Sequence[CategoryBuild], spent: float) -> Manifest:
    """The one place where a category's shards are replaced. Also records every attempt."""
    outcomes = {category: progress.outcomes(category) for category in categories}
    contents = {category.name: assemble(category, outcomes[category]) for category in categories}
    for category in categories:
        check_rows(category, outcomes[category], {row.sample.id for row in contents[category.name].samples})
    manifest = write_dataset(out, contents, spent)
    for category in categories:
        category.workspace.save_outcomes(category.name, outcomes[category])
        save_state(out, "written", category.grown)
        finished = category.orders.extends and not category.run.stalled
        save_seal(out, category.name, _seal(category, manifest.categories[category.name]) if finished else "")
    return manifest


def is_current(out: Path, category: CategoryBuild, manifest: Manifest) -> bool:
    """Whether the category was finished from these very inputs, so that no attempt needs a second look."""
    stored = manifest.categories.get(category.name)
    if not stored or load_seal(out, category.name) != _seal(category, stored):
        return False
    return category.workspace.has_outcomes(category.name) and not damaged_files(out, stored)


def _seal(category: CategoryBuild, stored: Category) -> str:
    """All that the rows depend on: options, photos, plan, reviews and this program."""
    decisions = {name: decision.model_dump() for name, decision in category.run.decisions.items()}
    return digest(__version__, category.grown.model_dump_json(), decisions, stored.model_dump_json())


def _making(category: CategoryBuild, outcomes: Sequence[Outcome], rejects: Counter[str]) -> Making:
    state, design = category.state, category.design
    settings = design.model_dump(include=_PUBLIC_SETTINGS if state.imported is None else {"full_frame"})
    settings |= {"graft_share": design.graft_share} if state.examples else {}
    settings |= {"buy": design.buy} if design.buy else {}
    settings |= {"roi": state.roi is not None}
    settings |= {"clip_rule": design.clip_rule} if category.filters else {}
    settings |= {"threshold": category.threshold} if category.masker != EXACT else {}
    used = {
        "editor": {outcome.sample.editor for outcome in outcomes if outcome.edit} - {REAL, GRAFT},
        "editor licence": {state.editor_licence or ""},
        "masker": {each.sample.masker for each in outcomes if each.sample.editor not in (REAL, GRAFT)}
        | {each.sample.masker for each in outcomes} & {DRAFTED},
        "clip": {outcome.scorer or "" for outcome in outcomes},
        "vlm": {state.defects_by.partition(" by ")[2] if state.proposer else ""},
    }
    return Making(
        lineage=lineage(state),
        settings=settings,
        defects=tuple(defect for defect in state.defects if defect.name not in state.removed_defects),
        defects_by=state.defects_by,
        prompt="" if state.paints or state.imported is not None else design.prompt or DEFAULT_PROMPT,
        models={role: ", ".join(sorted(names - {""})) for role, names in used.items() if any(names)},
        threshold=category.calibration and category.calibration.but(masker=category.masker.partition(":")[0]),
        bits=state.bits,
        licence=design.licence or state.licence,
        credit=design.credit or state.credit,
        rejects={str(reason): count for reason, count in sorted(rejects.items())},
    )
