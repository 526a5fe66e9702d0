"""One category while it is being built: its stored state, its editor, and what its options come to."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from mirage_ds.billing.client import Client
from mirage_ds.dataset.manifest import Threshold
from mirage_ds.editors.framing import Frame
from mirage_ds.editors.painter import Painter
from mirage_ds.editors.registry import loads_code, place_of
from mirage_ds.files import digest, is_example
from mirage_ds.filters.clip import ClipFilter
from mirage_ds.filters.filter import Filter
from mirage_ds.filters.registry import FILTERS
from mirage_ds.masks.registry import default_threshold
from mirage_ds.pipeline.deriving import Past
from mirage_ds.pipeline.plan import Plan, number_in
from mirage_ds.processes.task import Model, Task
from mirage_ds.providers.service import Editor
from mirage_ds.settings import Design
from mirage_ds.store.results import load_result
from mirage_ds.store.sites import Site
from mirage_ds.store.state import Attempt, CategoryState, Example, Photo
from mirage_ds.store.workspace import Decision, Workspace
from mirage_ds.store.written import Written
from mirage_ds.types import Box, Defect, Place

EXACT = "exact"
_UNDECIDED = Decision()


def masker_model(spec: str) -> Model:
    return Model(loader="mirage_ds.masks.registry:load_masker", spec=spec)


@dataclass(frozen=True)
class Step:
    """What an attempt needs next. `work` is a task, or a function that only this process can run."""

    place: Place
    work: Task | Callable[[], Any]
    keep: Callable[[Any], None] = lambda answer: None
    """Called with the work's answer."""


class Stalled(Exception):
    """Raised by a step that this run cannot finish."""


@dataclass(frozen=True)
class Orders:
    """What one run is asked to do with a category, beyond the options that it remembers."""

    extends: bool = True
    """Whether it may make attempts that the dataset has not had yet."""
    discard: bool = False
    in_passing: Collection[str] = ()
    """The options that it resets although the user named no new value."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """The photos' files in the source, by id. Empty where it was given no source."""
    edited: Mapping[str, Path] = field(default_factory=dict)
    """By attempt: the files of the edits that it imports, which are yet to be aligned."""


@dataclass(frozen=True)
class Progress:
    """What one run has found out so far. All else about a category is frozen."""

    decisions: dict[str, Decision]
    """The reviewer's, and those that were mended."""
    plan: dict[str, list[str]] = field(default_factory=dict)
    windows: dict[str, Box] = field(default_factory=dict)
    """What it adds to the state's two. Nothing below is stored."""
    beyond_repair: set[str] = field(default_factory=set)
    """The attempts that were reviewed, and whose pictures are lost."""
    requests: dict[str, tuple[str, Frame]] = field(default_factory=dict)
    """The key of its request, and the part of the photo that it shows."""
    unanswered: set[str] = field(default_factory=set)
    """Those that this round asks the editor for."""
    stalled: set[str] = field(default_factory=set)
    """Those that this run cannot finish. They hold their place, so that nothing replaces them."""
    verdicts: dict[str, bool] = field(default_factory=dict)
    """Whether a finished one counts towards --count."""
    labels: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The image and the mask of a finished one that has them."""


@dataclass(frozen=True, eq=False)
class CategoryBuild:
    state: CategoryState
    workspace: Workspace
    client: Client
    editor: Editor | Painter | None
    """Without one, it only derives from the edits that are already there."""
    written: Written
    orders: Orders
    run: Progress

    @property
    def name(self) -> str:
        return self.state.name

    @property
    def design(self) -> Design:
        return self.state.design

    @property
    def grown(self) -> CategoryState:
        """The state to store."""
        state, run = self.state, self.run
        return state.but(plan=state.plan | run.plan, windows=state.windows | run.windows)

    @cached_property
    def place(self) -> Place | None:
        return place_of(self.editor) if self.editor else None

    @property
    def masker(self) -> str:
        return self.design.masker or (EXACT if self.state.paints else "dinov2")

    @cached_property
    def filters(self) -> list[tuple[Filter, Model]]:
        specs = ((each, each.spec(self.design, painted=self.state.paints)) for each in FILTERS)
        return [(each, Model(loader=each.loader, spec=spec)) for each, spec in specs if spec]

    @property
    def calibration(self) -> Threshold | None:
        stored = self.state.calibration
        return stored if stored and stored.masker == self.masker and not self.design.threshold else None

    @cached_property
    def studied(self) -> tuple[str, ...]:
        """The pictures of the photos that the product is learned from."""
        return self.state.studied_pictures

    @property
    def own_code(self) -> bool:
        return loads_code(self.design.editor)

    def areas(self, defect: Defect) -> tuple[float, float | None]:
        """The least and the most of a photo that a defect of this name may cover."""
        own = next((each for each in self.state.defects if each.name == defect.name), defect)
        least = self.design.min_area if own.min_area is None else own.min_area
        return least, own.max_area or self.design.max_area

    def place_of(self, attempt: Attempt) -> Place | None:
        return Place.CPU if attempt.from_example else self.place

    def filters_for(self, attempt: Attempt) -> list[tuple[Filter, Model]]:
        """An example and its grafts are known to show a defect."""
        return [] if attempt.from_example else self.filters

    def made_for(self, attempt: Attempt) -> str:
        """What shapes a painted or real sample's pixels without being part of its id; empty if nothing."""
        if attempt.real:
            return self.example(attempt.id).mask
        region, areas = self.state.regions.get(attempt.defect.name), self.areas(attempt.defect)
        if attempt.donor and (self.decision(attempt.donor).mask or not is_example(attempt.donor)):
            return digest(
                region and region.model_dump(), areas, self.gift(attempt.donor, attempt.defect.name)
            )[:16]
        if not region and areas == (self.design.min_area, self.design.max_area):
            return ""
        return digest(region and region.model_dump(), areas)[:16]

    @cached_property
    def lost_photos(self) -> list[str]:
        """The files of the dataset's good photos that the source no longer gives."""
        present = {photo.id for photo in self.state.photos}
        return sorted(file for name, file in self.written.photos.items() if name not in present)

    @cached_property
    def plan(self) -> Plan:
        hints: dict[str, dict[int, str]] = {}
        if not (self.written.state or self.state.paints):  # The shards tell what they can of a lost plan.
            for each in self.written.members.values():
                if not (each.real or each.donor_id):
                    hints.setdefault(each.defect_type, {})[number_in(each.id)] = each.source_id
        return Plan(self.state, self.run.plan, hints)

    @cached_property
    def known(self) -> dict[str, Attempt]:
        """By id: the attempts of earlier builds, as far as the present inputs still give them."""
        return self.plan.known()

    @cached_property
    def past(self) -> Past:
        written, last = self.written, self.written.state
        back = set(last.removed_defects if last else ()) - set(self.state.removed_defects)
        returning = {name for name, attempt in self.known.items() if attempt.defect.name in back}
        for setup in last.earlier if last else ():
            returning |= self.known.keys() & setup.members
        sure = {*written.members, *(name for name, decision in self.run.decisions.items() if decision.keeps)}
        # A reject whose result is lost is not worth a request.
        others = ({*written.outcomes, *self.run.decisions, *returning} - sure) & self.known.keys()
        return Past(
            members={*written.members, *written.waiting(self.run.decisions), *returning},
            tried=sure | {name for name in others if load_result(self.workspace, name)},
            decisions=self.run.decisions,
            remixed=bool(self.orders.extends and last and _mix(last) != _mix(self.state)),
            lowered=written.count is not None and self.design.count < written.count,
        )

    @property
    def threshold(self) -> float:
        if self.calibration:
            return self.calibration.value
        return self.design.threshold or default_threshold(self.masker)

    @property
    def service(self) -> Editor:
        """The editor, where it answers with replies that are stored."""
        assert self.editor and not isinstance(self.editor, Painter)
        return self.editor

    @property
    def editor_model(self) -> Model | None:
        loader = "mirage_ds.editors.registry:load_on_device"
        return Model(loader=loader, spec=self.design.editor) if self.place is Place.DEVICE else None

    @property
    def masker_model(self) -> Model | None:
        return None if self.masker == EXACT else masker_model(self.masker)

    @property
    def region_model(self) -> Model | None:
        """The CLIP filter's own, so that it is loaded once."""
        models = (model for each, model in self.filters if isinstance(each, ClipFilter))
        return next(models, None) if self.design.clip_rule == "region" else None

    @property
    def trims(self) -> bool:
        """Whether a part that is no defect is restored. Imported folders are published as they are."""
        return bool(self.region_model) and not (self.state.imported is not None and self.state.paints)

    def site(self, photo: Photo, defect: str) -> Site:
        return Site(
            photo=photo.picture,
            studied=self.studied,
            roi=self.state.roi,
            region=self.state.regions.get(defect),
        )

    def example(self, name: str) -> Example:
        return next(each for each in self.state.examples if each.id == name)

    def gift(self, donor: str, defect: str) -> tuple[str, str] | None:
        """The pictures of a donor's image and of this defect's mask on it, as the reviewer has left that."""
        if not is_example(donor):
            return self.run.labels.get(donor)
        example, corrected = self.example(donor), self.decision(donor).mask
        return example.image, corrected if corrected and len(example.marks) == 1 else example.marks[defect]

    def decide(self, sample_id: str, decision: Decision) -> None:
        self.workspace.decide(sample_id, decision)
        self.run.decisions[sample_id] = decision

    def decision(self, sample_id: str) -> Decision:
        return self.run.decisions.get(sample_id, _UNDECIDED)


def _mix(state: CategoryState) -> object:
    """What decides how many samples each defect gets."""
    defects = [(each.name, each.share, each.min_area, each.max_area) for each in state.defects]
    options = state.design.graft_share, state.design.buy
    return defects, options, state.donors, state.regions, state.removed_defects


Item = tuple[CategoryBuild, Attempt]


def largest_photo(items: Iterable[Item]) -> int:
    """In pixels."""
    return max((math.prod(attempt.photo.shape) for _, attempt in items), default=0)
