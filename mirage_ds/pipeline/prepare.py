"""From settings and a source folder to the categories that a build works on, refusing what it can."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from mirage_ds.billing.client import Client
from mirage_ds.console import console, progress_bars
from mirage_ds.dataset.manifest import manifest_or_empty
from mirage_ds.defects.catalogue import Catalogue, read_catalogue
from mirage_ds.defects.proposing import HOSTED
from mirage_ds.editors.painter import Painter
from mirage_ds.editors.prompts import check_template
from mirage_ds.editors.registry import DEMO_EDITOR, load_editor, loads_code, place_of
from mirage_ds.errors import MirageError, unknown
from mirage_ds.masks.registry import check_masker
from mirage_ds.pipeline.category import EXACT, CategoryBuild, Orders, Progress
from mirage_ds.pipeline.examples import deal_photos, with_examples
from mirage_ds.pipeline.photos import doubted, named_as_before, select, take_in
from mirage_ds.pipeline.placing import own_kinds, paintable
from mirage_ds.pipeline.regions import with_regions
from mirage_ds.providers.options import Options
from mirage_ds.providers.service import Batching, Editor
from mirage_ds.settings import Design, Settings
from mirage_ds.sources.discover import PhotoFile, Source, UnclearSource, find_photos
from mirage_ds.sources.examples import Example, find_examples
from mirage_ds.store.options import as_flag, design_of, resolve
from mirage_ds.store.plans import adopt_plan
from mirage_ds.store.state import CategoryState, Memory, Setup, load_states
from mirage_ds.store.workspace import DryWorkspace, Workspace
from mirage_ds.store.written import Written, own_decisions
from mirage_ds.text import some
from mirage_ds.types import Place


def find_source(settings: Settings, states: Mapping[str, CategoryState], skip: list[Path]) -> Source | None:
    """None where the build goes on with the photos that it has."""
    if not settings.source:
        return None
    skip = [*skip, *filter(None, [settings.examples, *(each.design.examples for each in states.values())])]
    listed = read_catalogue(settings.defects).defects if settings.defects else ()
    try:
        source = find_photos(settings.source, skip=skip, products=[*settings.category, *states, *listed])
    except UnclearSource as unclear:
        raise UnclearSource(f"{unclear}\n{doubted(states.values(), unclear.source)}".strip()) from None
    if not settings.discard and (problem := doubted(states.values(), source)):
        raise MirageError(problem)
    for note in source.notes:
        console.print(note)
    if not settings.category and (
        lacking := [it for it in listed if it not in {*source.categories, *states}]
    ):
        console.print(f"SOURCE lacks {len(lacking)} of the catalogue's categories: {some(lacking, 15)}.")
    return source


class Preparation:
    def __init__(
        self, settings: Settings, flags: set[str], out: Path, memory: Memory, client: Client
    ) -> None:
        """`flags` names the options that were given as flags, and not by a recipe."""
        self._settings, self._flags, self._memory, self._client = settings, flags, memory, client
        self._workspace = (DryWorkspace if settings.dry_run else Workspace)(out)
        self._manifest, self._states = manifest_or_empty(out), load_states(out)
        self._decisions = self._workspace.decisions()
        self._editor, self._catalogue = cache(load_editor), cache(read_catalogue)
        self._licence: Callable[..., str | None] = cache(lambda editor: editor.licence())
        self._inherited: dict[str, None] = {}

    def categories(self, source: Source | None) -> list[CategoryBuild]:
        """Options are checked for all of them before any photo is read."""
        files = named_as_before(source, self._states) if source else {name: [] for name in self._states}
        examples = cache(partial(find_examples, categories={*files, *self._states}))
        chosen = select(files, self._settings.category)
        if removed := [name for name in chosen if name in self._states and self._states[name].removed]:
            note = f"Left out, as removed: {some(removed)}. `mirage-ds remove --undo` brings one back."
            if len(removed) == len(chosen):
                raise MirageError(note)
            console.print(note)
        states = (
            self._states.get(name) or CategoryState(name=name) for name in chosen if name not in removed
        )
        categories = [self._configured(state, self._memory, source) for state in states]
        if self._inherited:
            console.print(f"As in the last build: {' '.join(self._inherited)} (--defaults forgets these).")
        if source:
            with progress_bars() as bars:
                bar = bars.add_task("Reading photos", total=sum(len(files[each.name]) for each in categories))
                tick = partial(bars.advance, bar)
                categories = [self._with_photos(each, source, files[each.name], tick) for each in categories]
        return [self._completed(each, examples) if each.editor else each for each in categories]

    def _configured(self, state: CategoryState, memory: Memory, source: Source | None) -> CategoryBuild:
        settings, written = self._settings, Written(self._workspace, self._manifest, state.name)
        editor, in_passing = None, set[str]()
        if source and (terms := source.terms.get(state.name)):
            state = state.but(licence=terms.licence, credit=terms.credit)
        if state.imported is None:
            wanted = self._wanted(state if state.editor else memory)
            state, inherited, in_passing = resolve(
                settings, self._flags, state, memory, wanted, lambda: written.members
            )
            self._inherited |= dict.fromkeys(as_flag(*each) for each in inherited.items())
            editor = self._editor(state.design.editor, options_of(state.design, settings.timeout))
            _check_options(settings, state, editor)
            # Before anything else, so that a repository which holds no editor is refused at once.
            if place_of(editor) is Place.DEVICE and hasattr(editor, "licence") and not settings.dry_run:
                state = state.but(editor_licence=state.editor_licence or self._licence(editor))
            state = self._with_defects(state, editor)
        elif source:
            raise MirageError(f"The category {state.name!r} was imported. Build it into another --out.")
        else:
            state = state.but(design=design_of(state.design.model_dump() | settings.given_design()))
        check_masking(state)
        orders = Orders(discard=settings.discard, in_passing=in_passing)
        run = Progress(own_decisions(self._decisions, state.name))
        return CategoryBuild(state, self._workspace, self._client, editor, written, orders, run)

    def _wanted(self, last: Setup) -> Setup:
        """Which options apply depends on the editor's name and kind, and neither depends on them."""
        settings, given = self._settings, self._settings.given_design()
        spec = given.get("editor") or (Design() if settings.defaults else last.design).editor
        if loads_code(spec) and "editor" not in given and spec != DEMO_EDITOR:
            raise MirageError(f"This dataset's editor runs your own code. Name it again: --editor {spec}")
        bare = self._editor(spec, options_of(design_of(given), settings.timeout))
        absolute = spec if loads_code(spec) else getattr(bare, "spec", spec)
        return Setup(design=Design(editor=absolute), editor=bare.name, paints=place_of(bare) is Place.CPU)

    def _listed(self, state: CategoryState) -> Catalogue | None:
        """A catalogue that has gone missing since the last build lives on in the state."""
        file = state.design.defects
        return (
            self._catalogue(file)
            if file and (file.exists() or not state.defects or self._settings.defects)
            else None
        )

    def _with_defects(self, state: CategoryState, editor: Editor | Painter) -> CategoryState:
        """They stay empty where a VLM has yet to propose them, or the painter to see the photos."""
        design, catalogue = state.design, self._listed(state)
        if catalogue and state.name in catalogue.defects:
            state = state.but(defects=catalogue.defects[state.name], defects_by=catalogue.author, proposer="")
            return paintable(state, editor, catalogue.regions.get(state.name, {}))
        if catalogue and not design.vlm:
            problem = unknown("category", state.name, catalogue.defects)
            raise MirageError(f"{design.defects} has no defects for a category of the source. {problem}")
        if design.defects and not catalogue:
            return paintable(state, editor, state.regions)
        provider = design.editor.partition(":")[0]
        vlm = design.vlm or ("" if state.paints else state.proposer or provider * (provider in HOSTED))
        if not (vlm or state.paints):
            raise MirageError(f"--editor {design.editor} needs defects: pass --defects FILE or --vlm V.")
        return paintable(state if vlm == state.proposer else state.but(defects=(), proposer=vlm), editor)

    def _with_photos(
        self, category: CategoryBuild, source: Source, files: list[PhotoFile], tick: Callable[[], None]
    ) -> CategoryBuild:
        """Read the photos in, unless they show another product than the category of that name did."""
        last, is_new = category.state, category.name not in self._states
        state, paths = take_in(last, files, self._workspace, tick)
        earlier = set(category.written.photos) or {photo.id for photo in last.photos if last.plan}
        if earlier and earlier.isdisjoint(paths):
            if not self._settings.discard:
                raise MirageError(
                    f"{self._workspace.dataset} has a category {last.name!r} built from other photos: "
                    f"none of its {len(earlier)} is in SOURCE. Rename the folder to add it as a category, "
                    "build into another --out, or pass --discard to replace the old one."
                )
            category, is_new = self._configured(CategoryState(name=last.name), Memory(), source), True
            state, paths = take_in(category.state, files, self._workspace, tick)
        if is_new and not state.paints:
            state = adopt_plan([self._client.replies.work, self._workspace.root], state)
        return replace(category, state=state, orders=replace(category.orders, files=paths))

    def _completed(
        self, category: CategoryBuild, examples: Callable[[Path], Mapping[str, list[Example]]]
    ) -> CategoryBuild:
        """With what can be settled only once the photos are read."""
        state, folder, catalogue = category.state, category.design.examples, self._listed(category.state)
        regions = catalogue.regions.get(state.name, {}) if catalogue else None if state.design.defects else {}
        state = with_regions(state, regions, self._workspace)
        # Examples that have gone missing since the last build live on in the state.
        if not folder or folder.exists() or not (state.examples or state.picked) or self._settings.examples:
            state = with_examples(
                state, examples(folder).get(state.name, ()) if folder else (), self._workspace
            )
        if not (state.defects or state.proposer):
            state = state.but(defects=own_kinds(category), defects_by="")
        return replace(category, state=state.but(donors=deal_photos(state)))


def _check_options(settings: Settings, state: CategoryState, editor: Editor | Painter) -> None:
    design, spec = state.design, state.design.editor
    if settings.batch and not isinstance(editor, Batching):
        raise MirageError(f"--batch needs an editor with a Batch API, as gemini has and {spec} has not.")
    if design.buy and state.paints:
        raise MirageError(f"--buy needs an image model, such as --editor gemini. {spec} costs nothing.")
    check_server(settings.base_url, spec, design.vlm)
    if design.prompt:
        check_template(design.prompt)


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


def check_masking(state: CategoryState) -> None:
    if state.design.masker not in (None, "", EXACT):
        check_masker(str(state.design.masker))
    elif state.design.masker and not state.paints:
        raise MirageError(f"--masker exact needs an editor that knows its mask, and {state.editor} does not.")
