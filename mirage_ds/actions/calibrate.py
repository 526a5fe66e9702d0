"""Fitting each category's threshold to a few reference masks. The stored heatmaps spare every model."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from statistics import fmean

from mirage_ds.actions.reference_masks import drawn_references, reference_files, varied
from mirage_ds.actions.refresh import refresh, reopen, rewrite
from mirage_ds.billing.client import open_client
from mirage_ds.billing.on_demand import OnDemand
from mirage_ds.billing.quote import Quote
from mirage_ds.console import console
from mirage_ds.dataset.manifest import Threshold, read_manifest
from mirage_ds.editors.painter import Painter
from mirage_ds.editors.registry import load_editor
from mirage_ds.errors import MirageError
from mirage_ds.masks.registry import default_threshold
from mirage_ds.masks.threshold import fit_threshold, iou, to_mask
from mirage_ds.pipeline.category import EXACT, CategoryBuild
from mirage_ds.pipeline.guard import mend
from mirage_ds.pipeline.photos import select
from mirage_ds.pipeline.prepare import check_server, options_of
from mirage_ds.settings import CalibrationRule, Settings
from mirage_ds.sources.images import read_mask
from mirage_ds.store.state import CategoryState, claimed, load_memory, load_state, load_states, save_state
from mirage_ds.store.workspace import Outcome
from mirage_ds.types import Mask

FEWEST, MOST = 5, 8
Reference = tuple[Outcome, Mask]


@dataclass(frozen=True)
class Fit:
    threshold: Threshold
    iou_before: float
    iou_after: float
    """On the references themselves."""


def calibrate(
    out: Path,
    settings: Settings,
    *,
    references: Path | None = None,
    model: str | None = None,
    rule: CalibrationRule = "iou",
) -> dict[str, Fit]:
    """Fit, and redraw the masks. `model` adds references until each category has eight."""
    read_manifest(out)
    with claimed(out):
        # Corrected masks are not part of an outcome until they are applied.
        states = filter(None, [load_state(out, "written", name) for name in refresh(out).categories])
        every = {category.name: category for category in reopen(out, list(states))}
        for category in every.values():
            mend(category)
        categories = [
            category for category in select(every, settings.category).values() if category.masker != EXACT
        ]
        if not categories:
            raise MirageError(
                f"{out} has no heatmaps to calibrate: its masks are exact, or its work/ is gone."
            )
        outcomes = {
            name: [each for each in category.written.outcomes.values() if each.heatmap]
            for name, category in every.items()
        }
        files = reference_files(references, list(chain(*outcomes.values()))) if references else {}
        own = {
            category.name: _own_references(category, outcomes[category.name], files)
            for category in categories
        }
        drawn = _drawn(out, categories, outcomes, own, model, settings) if model else {}
        fits, lacking = {}, []
        for category in categories:
            found = own[category.name] + drawn.get(category.name, [])
            if len(found) < FEWEST:
                lacking.append(f"{category.name} has {len(found)}")
                continue
            labellers = ["user"] * bool(own[category.name]) + [f"model-labelled by {model}"] * bool(
                drawn.get(category.name)
            )
            fits[category.name] = _fit(category, found, rule, " and ".join(labellers))
        if lacking:
            problem = (
                f"A category needs {FEWEST} reference masks: {', '.join(lacking)}. Correct masks in "
                "`mirage-ds review`, or pass --references DIR or --model MODEL."
            )
            if not fits:
                raise MirageError(problem)
            console.print(problem)
        rewrite(out, reopen(out, [_calibrated(every[name].state, fit) for name, fit in fits.items()]))
        for name, state in load_states(out).items():
            if name in fits:
                save_state(out, "started", _calibrated(state, fits[name]))
    return fits


def _own_references(
    category: CategoryBuild, outcomes: Sequence[Outcome], files: dict[str, Path]
) -> list[Reference]:
    found = []
    for outcome in outcomes:
        if file := files.get(outcome.sample.id):
            found.append((outcome, read_mask(file, category.workspace.pixels(outcome.source).shape)))
        elif corrected := category.decision(outcome.sample.id).mask:
            found.append((outcome, category.workspace.mask(corrected)))
    return found


def _drawn(
    out: Path,
    categories: Sequence[CategoryBuild],
    outcomes: dict[str, list[Outcome]],
    own: dict[str, list[Reference]],
    spec: str,
    settings: Settings,
) -> dict[str, list[Reference]]:
    check_server(settings.base_url, spec)
    # A dataset that was made on a local server keeps its photos there.
    server = settings.base_url or next(
        (category.design.base_url for category in categories if category.design.base_url), None
    )
    model = load_editor(spec, options_of(settings.but(base_url=server), settings.timeout))
    if isinstance(model, Painter):
        raise MirageError(
            f"--model {spec} cannot draw masks. Name an image model: gemini:gemini-3-pro-image."
        )
    wanted = {category.name: max(0, MOST - len(own[category.name])) for category in categories}
    client, quote = open_client(out, load_memory(out).work), Quote()
    quote.add(model, sum(wanted.values()), 2 * sum(wanted.values()))
    fetch = OnDemand(client, quote, settings.max_cost).fetch
    drawn = {}
    for category in categories:
        taken = {outcome.sample.id for outcome, _ in own[category.name]}
        others = varied([each for each in outcomes[category.name] if each.sample.id not in taken])
        # A reply in which the masker sees nothing at all is not worth a reference.
        faint = default_threshold(category.masker) / 2
        changed = (
            each for each in others if each.heatmap and category.workspace.heatmap(each.heatmap).max() > faint
        )
        others = list(islice(changed, 2 * wanted[category.name]))
        drawn[category.name] = list(
            islice(drawn_references(category, others, model, fetch), wanted[category.name])
        )
    return drawn


def _fit(
    category: CategoryBuild, references: Sequence[Reference], rule: CalibrationRule, labelled_by: str
) -> Fit:
    heatmaps = [category.workspace.heatmap(outcome.heatmap) for outcome, _ in references if outcome.heatmap]
    masks = [mask for _, mask in references]
    value = fit_threshold(heatmaps, masks, rule)

    def agreement(threshold: float) -> float:
        return fmean(iou(to_mask(heat, threshold), mask) for heat, mask in zip(heatmaps, masks, strict=True))

    threshold = Threshold(
        value=value, masker=category.masker, rule=rule, references=len(masks), labelled_by=labelled_by
    )
    return Fit(threshold, agreement(category.threshold), agreement(value))


def _calibrated(state: CategoryState, fit: Fit) -> CategoryState:
    design = state.design.but(threshold=None)
    return state.but(calibration=fit.threshold, design=design)
