"""From settings and a source folder to the categories that a build works on, refusing what it can."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TypeVar, cast

from mirage_ds.billing.client import Client
from mirage_ds.console import console, progress_bars
from mirage_ds.dataset.manifest import manifest_or_empty
from mirage_ds.defects.catalogue import RegionFile, read_catalogue
from mirage_ds.defects.proposing import HOSTED
from mirage_ds.editors.painter import Painter
from mirage_ds.editors.prompts import check_template
from mirage_ds.editors.registry import DEMO_EDITOR, load_editor, loads_code, place_of
from mirage_ds.errors import MirageError, unknown
from mirage_ds.masks.registry import check_masker
from mirage_ds.pipeline.category import EXACT, CategoryBuild, Orders
from mirage_ds.pipeline.examples import deal_photos, take_examples
from mirage_ds.pipeline.photos import former_name, refuse_doubted, select, take_in, take_regions, take_roi
from mirage_ds.pipeline.placing import brush_of, without_parts
from mirage_ds.providers.options import Options
from mirage_ds.providers.service import Batching, Editor
from mirage_ds.settings import Design, Settings
from mirage_ds.sources.discover import PhotoFile, Source
from mirage_ds.sources.examples import find_examples
from mirage_ds.store.options import as_flag, changed_in_passing, design_of, resolve
from mirage_ds.store.plans import adopt_plan
from mirage_ds.store.state import CategoryState, Memory, Setup, load_states
from mirage_ds.store.workspace import DryWorkspace, Workspace
from mirage_ds.store.written import Written
from mirage_ds.text import some
from mirage_ds.types import Place

T = TypeVar("T")


class Preparation:
    def __init__(
        self, settings: Settings, flags: set[str], out: Path, memory: Memory, client: Client
    ) -> None:
        """`flags` names the options that were given as flags, and not by a recipe."""
        self._settings, self._flags, self._memory, self._client = settings, flags, memory, client
        self._workspace, self._manifest = (
            (DryWorkspace if settings.dry_run else Workspace)(out),
            manifest_or_empty(out),
        )
        self._states = load_states(out)
        self._decisions = self._workspace.decisions()
        self._editor, self._catalogue = cache(load_editor), cache(read_catalogue)
        # Before anything else, so that a repository which holds no editor is refused at once.
        self._licence: Callable[..., str | None] = cache(
            lambda editor: None if settings.dry_run else editor.licence()
        )
        self._regions: dict[str, Mapping[str, RegionFile] | None] = {}
        self._with_own_kinds: set[str] = set()
        """The categories that have just been given the painter's own list of defects."""
        self._inherited: dict[str, None] = {}

    def categories(self, source: Source | None) -> list[CategoryBuild]:
        """Without a source, the categories go on with the photos that they have."""
        files = self._files(source) if source else dict.fromkeys(self._states)
        self._examples = cache(partial(find_examples, categories={*files, *self._states}))
        chosen = self._not_removed(select(files, self._settings.category))
        categories = [self._category(name, source) for name in chosen]
        if source and self._settings.defects and not self._settings.category:
            listed = self._catalogue(self._settings.defects).defects
            if lacking := [name for name in listed if name not in {*files, *self._states}]:
                console.print(
                    f"SOURCE lacks {len(lacking)} of the catalogue's categories: {some(lacking, 15)}."
                )
        if self._inherited:
            console.print(f"As in the last build: {' '.join(self._inherited)} (--defaults forgets these).")
        with progress_bars(shown=source is not None) as bars:
            bar = bars.add_task("Reading photos", total=sum(len(each or ()) for each in chosen.values()))
            for index, category in enumerate(categories):
                if photos := chosen[category.name]:
                    read = partial(
                        take_in, files=photos, workspace=self._workspace, tick=lambda: bars.advance(bar)
                    )
                    category = categories[index] = self._with_photos(category, source, read)
        for category in categories:
            if category.editor:
                self._complete(category)
        return categories

    def _complete(self, category: CategoryBuild) -> None:
        """What can be settled only once the photos are read."""
        state, folder = category.state, category.design.examples
        take_roi(category)
        take_regions(category, self._regions.get(state.name))
        # Examples that have gone missing since the last build live on in the state.
        if folder and (folder.exists() or not (state.examples or state.picked) or self._settings.examples):
            take_examples(state, self._examples(folder).get(state.name, ()), self._workspace)
        elif not folder:
            state.examples, state.picked = [], []
        deal_photos(state)
        if state.name in self._with_own_kinds and (suited := getattr(brush_of(category), "suited", None)):
            offered = [defect for defect in state.defects if not without_parts(category, defect)]
            state.defects = suited(offered)
            kept = {defect.name for defect in state.defects}
            if left_out := ", ".join(defect.name for defect in offered if defect.name not in kept):
                console.print(f"{state.name}: not painted, as they do not suit the product: {left_out}.")

    def _not_removed(self, chosen: dict[str, T]) -> dict[str, T]:
        removed = [name for name in chosen if name in self._states and self._states[name].removed]
        note = f"Left out, as removed: {some(removed)}. `mirage-ds remove --undo` brings one back."
        if len(removed) == len(chosen):
            raise MirageError(note)
        if removed:
            console.print(note)
        return {name: value for name, value in chosen.items() if name not in removed}

    def _with_photos(
        self, category: CategoryBuild, source: Source | None, read: Callable[[CategoryState], dict[str, Path]]
    ) -> CategoryBuild:
        """Read the photos in, unless they show another product than the category of that name did."""
        name, earlier = category.name, {photo.id for photo in category.state.photos}
        files = read(category.state)
        earlier = set(category.written.photos) or (earlier if category.state.plan else set())
        if earlier and earlier.isdisjoint(files):
            if not self._settings.discard:
                raise MirageError(
                    f"{self._workspace.dataset} has a category {name!r} that was built from other photos: "
                    f"none of its {len(earlier)} is in SOURCE. Rename the folder to add it as a category, "
                    "build into another --out, or pass --discard to replace the old one."
                )
            self._states.pop(name, None)
            self._memory = Memory(work=self._memory.work)
            category = self._category(name, source)
            files = read(category.state)
        category.orders = replace(category.orders, files=files)
        if name not in self._states and not category.state.paints:
            adopt_plan([self._client.replies.work, self._workspace.root], category.state)
        return category

    def _files(self, source: Source) -> dict[str, list[PhotoFile] | None]:
        if not self._settings.discard:
            refuse_doubted(self._states.values(), source)
        for note in source.notes:
            console.print(note)
        absent = {name: state for name, state in self._states.items() if name not in source.categories}
        files: dict[str, list[PhotoFile] | None] = {}
        for name, photos in source.categories.items():
            if name not in self._states and (former := former_name(photos, absent.values())):
                console.print(f"{name!r} holds the photos of the category {former!r}, which keeps its name.")
                name = absent.pop(former).name
            files[name] = photos
        return files

    def _category(self, name: str, source: Source | None) -> CategoryBuild:
        settings, state = self._settings, self._states.get(name) or CategoryState(name=name)
        if source and (terms := source.terms.get(name)):
            state.licence, state.credit = terms.licence, terms.credit
        if state.imported is not None:
            if source:
                raise MirageError(f"The category {name!r} was imported. Build it into another --out.")
            state.design = design_of(state.design.model_dump() | settings.given_design())
            editor = None
        else:
            editor = self._configure(state, (state if name in self._states else self._memory).setups)
            self._choose_defects(state, editor)
        orders = Orders(discard=settings.discard, in_passing=changed_in_passing(settings, self._flags, state))
        category = CategoryBuild(
            state, self._workspace, self._manifest, self._decisions, self._client, editor, orders
        )
        given = settings.given_design().keys()
        state.by_flag = sorted(set(state.by_flag) - given | given & self._flags)
        check_masking(category)
        return category

    def _configure(self, state: CategoryState, setups: list[Setup]) -> Editor | Painter:
        settings, given = self._settings, self._settings.given_design()
        spec = given.get("editor") or (Design() if settings.defaults else setups[0].design).editor
        if loads_code(spec) and "editor" not in given and spec != DEMO_EDITOR:
            raise MirageError(f"This dataset's editor runs your own code. Name it again: --editor {spec}")

        # Which options apply depends on the editor's name and kind, and neither depends on them.
        bare = self._editor(spec, options_of(design_of(given), settings.timeout))
        paints = place_of(bare) is Place.CPU
        wanted = Setup(design=Design(editor=spec), editor=bare.name, paints=paints)
        start, kept = resolve(settings, setups, wanted)
        design = design_of(kept | given)
        editor = self._editor(spec, options_of(design, settings.timeout))
        if settings.batch and not isinstance(editor, Batching):
            raise MirageError(f"--batch needs an editor with a Batch API, as gemini has and {spec} has not.")
        self._inherited |= dict.fromkeys(as_flag(name, value) for name, value in kept.items())
        if "base_url" in given:
            check_server(design.base_url, spec, design.vlm)
        if design.buy and paints:
            raise MirageError(f"--buy needs an image model, such as --editor gemini. {spec} costs nothing.")
        if design.prompt:
            check_template(design.prompt)
        if state.editor and not setups[0].is_of(wanted):
            members = tuple(Written(self._workspace, self._manifest, state.name).members)
            leaving = setups[0].model_copy(update={"members": members})
            state.earlier = [each for each in (leaving, *setups[1:]) if not each.is_of(wanted)]
        state.defects, state.defects_by, state.proposer = start.defects, start.defects_by, start.proposer
        anew = settings.defaults or design.parts > start.design.parts or loads_code(spec)
        other_painter = paints and (anew or not start.is_of(wanted))
        if design.defects != start.design.defects or (
            other_painter and not (start.proposer or design.defects)
        ):
            state.defects = ()
        if design.roi != state.design.roi:
            state.roi = None
        if editor.name != state.editor:
            state.editor_licence = None
        if not loads_code(spec):  # With any folder in it made absolute.
            design = design.model_copy(update={"editor": getattr(editor, "spec", spec)})
        if place_of(editor) is Place.DEVICE and hasattr(editor, "licence"):
            state.editor_licence = state.editor_licence or self._licence(editor)
        state.design, state.editor, state.paints = design, editor.name, paints
        return editor

    def _choose_defects(self, state: CategoryState, editor: Editor | Painter) -> None:
        """Leaves `state.defects` empty where a VLM has yet to propose them."""
        design = state.design
        catalogue, self._regions[state.name] = None, {}
        # A catalogue that has gone missing since the last build lives on in the state.
        if design.defects and (design.defects.exists() or not state.defects or self._settings.defects):
            catalogue = self._catalogue(design.defects)
        if catalogue and state.name in catalogue.defects:
            self._regions[state.name] = catalogue.regions.get(state.name, {})
            state.defects, state.defects_by, state.proposer = (
                catalogue.defects[state.name],
                catalogue.author,
                "",
            )
        elif catalogue and not design.vlm:
            problem = unknown("category", state.name, catalogue.defects)
            raise MirageError(f"{design.defects} has no defects for a category of the source. {problem}")
        elif design.defects and not catalogue:
            self._regions[state.name] = None
        elif state.paints and not design.vlm:
            # A category keeps the painter's kinds that it began with, and so its samples, over an upgrade.
            if state.proposer or not state.defects:
                state.defects, state.defects_by, state.proposer = cast(Painter, editor).defects, "", ""
                self._with_own_kinds.add(state.name)
        else:
            provider = design.editor.partition(":")[0]
            vlm = design.vlm or state.proposer or (provider if provider in HOSTED else None)
            if vlm is None:
                raise MirageError(f"--editor {design.editor} needs defects: pass --defects FILE or --vlm V.")
            if vlm != state.proposer:
                state.defects, state.proposer = (), vlm
        files = self._regions[state.name]
        keep_paintable(state, editor, state.regions if files is None else files)


def options_of(design: Design, timeout: float, *, vlm: bool = False) -> Options:
    return Options(design.vlm_price if vlm else design.price, design.base_url, timeout)


def check_server(base_url: str | None, editor: str, vlm: str | None = None) -> None:
    """Whoever names a server expects the photos to go there."""
    providers = {spec.partition(":")[0] for spec in (editor, vlm or "")}
    if base_url and "openai" not in providers:
        raise MirageError(
            "--base-url applies to openai models only, and none is in use. Pass openai:MODEL, or set "
            "GOOGLE_GEMINI_BASE_URL for Gemini."
        )


def check_masking(category: CategoryBuild) -> None:
    if category.masker != EXACT:
        check_masker(category.masker)
    elif not category.state.paints:
        raise MirageError(
            f"--masker exact needs an editor that knows its mask, and {category.state.editor} does not."
        )


def keep_paintable(
    state: CategoryState, editor: Editor | Painter | None, placed: Collection[str] = ()
) -> None:
    """Leave out the defects that a painter cannot draw, and say so. All of them is an error.

    Those that are `placed` have a region, which can show the painter a part that it would not know.
    """
    if not state.paints:
        return
    painter = cast(Painter, editor)
    in_region = getattr(painter, "can_paint_in_region", painter.can_paint)
    if refused := [d for d in state.defects if not (in_region if d.name in placed else painter.can_paint)(d)]:
        problem = (
            f"The {painter.name} editor cannot paint these defects of {state.name!r}: "
            f"{', '.join(repr(defect.name) for defect in refused)}. Name each after one of its kinds "
            f"({', '.join(defect.name for defect in painter.defects)}), or use an image model."
        )
        if len(refused) == len(state.defects):
            raise MirageError(problem)
        console.print(f"{problem} Going on with the others.")
        state.defects = tuple(defect for defect in state.defects if defect not in refused)
