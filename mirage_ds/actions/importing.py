"""Another generator's output as a dataset of ours. It enters the pipeline as attempts already edited."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from mirage_ds.actions.refresh import reopen, rewrite
from mirage_ds.arrays import painted_out
from mirage_ds.console import progress_bars
from mirage_ds.dataset.licences import check_licence
from mirage_ds.dataset.manifest import Manifest
from mirage_ds.errors import MirageError
from mirage_ds.iterating import grouped, in_parallel
from mirage_ds.pipeline.category import Orders
from mirage_ds.pipeline.photos import as_photo, select, take_in
from mirage_ds.pipeline.plan import sample_id
from mirage_ds.pipeline.prepare import check_masking
from mirage_ds.processes.launch import Launch
from mirage_ds.runtime import shared
from mirage_ds.settings import DEFAULT_CLIP, Design, Settings
from mirage_ds.sources.discover import absolute, category_name, find_photos
from mirage_ds.sources.folders import pair_by_name
from mirage_ds.sources.images import read_image, read_mask, shared_depth
from mirage_ds.sources.tracking import Tracked, read_tracking
from mirage_ds.store.results import Edit, Result, load_result, save_result
from mirage_ds.store.state import Attempt, CategoryState, Photo, claimed, load_state, load_states, save_state
from mirage_ds.store.workspace import Workspace, picture_name
from mirage_ds.text import printable
from mirage_ds.types import GOOD, Defect, Mask, Pixels

THUMBNAIL = (48, 48)
SAME_PHOTO = 2.0
"""Grey levels by which an image's thumbnail, away from its defect, may differ from its source's."""


def import_folders(
    images: Path,
    masks: Path,
    good: Path | None,
    out: Path,
    generator: str,
    settings: Settings,
    launch: Launch | None = None,
    *,
    real: bool = False,
) -> Manifest:
    """One category. A subfolder of `images` names a defect type."""
    if len(settings.category) > 1:
        raise MirageError("Folders are imported one category at a time. Pass one --category.")
    pairs = pair_by_name(images, masks)
    name = settings.category[0] if settings.category else category_name(absolute(images).parent)
    check_licence(settings.licence)
    design = _design(out, name, settings).but(full_frame=True)
    state = CategoryState(name=name, design=design, editor=generator, paints=True, imported_real=real)
    workspace = Workspace(out)
    with claimed(out):
        _check_free(out, [name])
        if good:
            source = find_photos(good, skip=[out])
            files = next(iter(select(source.categories, [name] * (len(source.categories) > 1)).values()))
            state = take_in(state, files, workspace, lambda: None)[0]
            if terms := source.terms.get(name):
                state = state.but(licence=terms.licence, credit=terms.credit)
        thumbnails = [_thumbnail(workspace.pixels(photo.picture)) for photo in state.photos]
        bits = max(state.bits or 0, shared_depth(image for image, _ in pairs) or 0) or None

        def bring(pair: tuple[Path, Path]) -> Attempt:
            image, relative = read_image(pair[0], bits=bits), pair[0].relative_to(images)
            mask, file = read_mask(pair[1], image.shape), printable(relative.as_posix())
            kind = printable(relative.parts[0]) if len(relative.parts) > 1 else "defect"
            if kind == GOOD and mask.any():
                raise MirageError(f"{pair[0]} is in a folder named {GOOD!r}, but its mask shows a defect.")
            photo = _source_of(image, mask, state, thumbnails, workspace)
            edit = Edit(picture=workspace.put(image), exact=workspace.put(mask), window=photo.whole)
            identity = sample_id(name, kind, 0, generator, file, edit.picture, edit.exact)
            save_result(
                workspace, identity, load_result(workspace, identity) or Result(editor=generator, edit=edit)
            )
            return Attempt(id=identity, defect=Defect(name=kind, description=""), photo=photo, prompt="")

        return _finish(out, [state.but(bits=bits, imported=_each(bring, pairs))], settings, launch, {})


def import_tracking(
    csv: Path, out: Path, generator: str, settings: Settings, launch: Launch | None = None
) -> Manifest:
    """The output of the MIRAGE authors' code: before/after pairs, which we align and mask."""
    by_category = grouped((row.category, row) for row in read_tracking(csv))
    check_licence(settings.licence)
    with claimed(out):
        chosen = select(by_category, settings.category)
        _check_free(out, list(chosen))
        edited: dict[str, Path] = {}
        empty = (CategoryState(name=it, design=_design(out, it, settings), editor=generator) for it in chosen)
        states = [_with_pairs(state, chosen[state.name], Workspace(out), edited) for state in empty]
        return _finish(out, states, settings, launch, edited)


def _design(out: Path, name: str, settings: Settings) -> Design:
    """The filter is off unless it is asked for. A category that is imported again keeps its own."""
    given, earlier = settings.given_design(), load_state(out, "started", name)
    kept = earlier.design.model_dump(include={"clip", "clip_rule"}) if earlier else {"clip": "none"}
    if given.get("clip_rule") == "region" and kept["clip"] == "none":
        kept["clip"] = DEFAULT_CLIP
    return Design.model_validate(kept | given)


def _with_pairs(
    state: CategoryState, rows: Sequence[Tracked], workspace: Workspace, edited: dict[str, Path]
) -> CategoryState:
    """`edited` receives each attempt's file, which the workers align and mask."""
    state = state.but(bits=shared_depth({row.source for row in rows}))

    @shared(len(rows))
    def photo_of(path: Path, file: str) -> Photo:
        source = read_image(path, bits=state.bits)
        return as_photo(state.name, file, source, workspace.put(source))

    def bring(row: Tracked) -> Attempt:
        photo, picture = photo_of(row.source, row.source_file), picture_name(read_image(row.edited))
        identity = sample_id(state.name, row.defect.name, 0, state.editor, photo.id, picture)
        edited[identity] = row.edited
        return Attempt(id=identity, defect=row.defect, photo=photo, prompt=row.prompt)

    attempts = list({attempt.id: attempt for attempt in _each(bring, rows)}.values())
    return state.but(
        imported=attempts, photos=list({each.photo.id: each.photo for each in attempts}.values())
    )


def _each[T](bring: Callable[[T], Attempt], items: Sequence[T]) -> list[Attempt]:
    with progress_bars() as bars:
        return list(bars.track(in_parallel(bring, items), total=len(items), description="Importing"))


def _check_free(out: Path, names: Sequence[str]) -> None:
    for name, state in load_states(out).items():
        if name in names and state.imported is None:
            raise MirageError(f"{out} already has a built category {name!r}. Import into another --out.")


def _finish(
    out: Path,
    states: Sequence[CategoryState],
    settings: Settings,
    launch: Launch | None,
    edited: dict[str, Path],
) -> Manifest:
    earlier = load_states(out)
    states = [
        state.but(
            origin=state.origin or min(attempt.photo.picture for attempt in state.imported or ()),
            removed_defects=earlier.get(state.name, state).removed_defects,
        )
        for state in states
    ]
    for state in states:
        check_masking(state)
    categories = reopen(out, states, orders=Orders(discard=settings.discard, edited=edited))
    manifest = rewrite(out, categories, settings.num_processes, launch)
    for state in states:
        save_state(out, "started", state)
    return manifest


def _thumbnail(pixels: Pixels) -> np.ndarray:
    small = cv2.resize(pixels, THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
    return np.asarray(small if small.ndim == 2 else small.mean(axis=2))


def _source_of(
    image: Pixels, mask: Mask, state: CategoryState, thumbnails: Sequence[np.ndarray], workspace: Workspace
) -> Photo:
    """The good photo that an image was made from, found by its pixels, so that splits keep them together.

    Its `picture` is the best guess of the image before the defect, from which `change_score` is measured.
    """
    clear, small = _thumbnail(mask.astype(np.uint8) * 255) == 0, _thumbnail(image)
    distances = [np.abs(small - other)[clear].mean() for other in thumbnails] if clear.any() else []
    if distances and min(distances) < SAME_PHOTO:
        photo = state.photos[int(np.argmin(distances))]
        before = cv2.resize(workspace.pixels(photo.picture), mask.shape[::-1], interpolation=cv2.INTER_AREA)
        if before.ndim != image.ndim:
            before = cv2.cvtColor(before, cv2.COLOR_RGB2GRAY if before.ndim == 3 else cv2.COLOR_GRAY2RGB)
    else:
        before = painted_out(image, mask)
        photo = as_photo(state.name, "", image, picture_name(image))
    return photo.but(picture=workspace.put(before), shape=mask.shape)
