"""Mending a category's pictures and results after a power cut, a full disk or a bad copy.

A picture is named after its pixels, so any copy of it that turns up is known to be the right one.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from mirage_ds.console import console
from mirage_ds.dataset.verify import is_intact, read_rows
from mirage_ds.errors import MirageError
from mirage_ds.iterating import in_parallel
from mirage_ds.sources.images import read_image, read_mask
from mirage_ds.store.results import Edit, Result, delete_result, save_result, stored_results
from mirage_ds.store.state import CategoryState, sealed_at
from mirage_ds.store.workspace import Decision, Outcome, Workspace
from mirage_ds.store.written import Written
from mirage_ds.text import some


def repair(
    workspace: Workspace,
    state: CategoryState,
    written: Written,
    decisions: Mapping[str, Decision],
    originals: Mapping[str, Path],
) -> set[str]:
    """Restore what can be, and forget the results that rest on the rest, so that they are derived again.

    `originals` has the files of the good photos by id. Returns the pictures that could not be restored.
    """
    results = dict(stored_results(workspace, state.name))
    known = {name: _from_outcome(outcome, state) for name, outcome in written.outcomes.items()}
    lost = {name: result for name, result in known.items() if result and name not in results}
    needed = state.pictures.union(*(each.pictures for each in (*results.values(), *lost.values())))
    needed |= {picture for decision in decisions.values() for picture in decision.pictures}
    if missing := _damaged(workspace, needed, sealed_at(workspace.dataset, state.name)):
        files = [workspace.picture(name) for name in sorted(missing)]
        console.print(f"Damaged or missing, and made again where that can be done: {some(files, 3)}.")
        for file in files:
            file.unlink(missing_ok=True)
        _restore(workspace, state, written, originals, missing)
        missing = {name for name in missing if not workspace.picture(name).exists()}
    for name, result in (results | lost).items():
        if (whole := result.without(missing)) is None:
            delete_result(workspace, name)
        elif whole != result or name in lost:
            save_result(workspace, name, whole)
    if gone := [photo.file for photo in state.photos if photo.picture in missing]:
        raise MirageError(
            f"The copies of {some(gone)} in {workspace.root} are damaged. Build again from SOURCE."
        )
    return missing


def _from_outcome(outcome: Outcome, state: CategoryState) -> Result | None:
    """The result of an edit whose mask was known. Painting it again might give other pixels."""
    painted = outcome.sample.donor_id or (state.paints and outcome.sample.editor == state.editor)
    if not (painted and outcome.edit and outcome.mask):
        return None
    photos = {each.id: each for each in state.photos}
    photo = {each.id: each.photo for each in state.imported or ()}.get(outcome.sample.id)
    if photo := photo or photos.get(outcome.sample.source_id):
        return Result(
            editor=outcome.sample.editor,
            edit=Edit(picture=outcome.edit, exact=outcome.mask, window=photo.whole),
        )
    return None


def _damaged(workspace: Workspace, pictures: Collection[str], checked_at: float) -> set[str]:
    """All by their checksums, and by their pixels too where the file has changed since `checked_at`."""

    def is_sound(name: str) -> bool:
        return workspace.has(name) and (
            workspace.picture(name).stat().st_ctime < checked_at or workspace.is_genuine(name)
        )

    return {name for name, sound in zip(pictures, in_parallel(is_sound, pictures), strict=True) if not sound}


def _restore(
    workspace: Workspace,
    state: CategoryState,
    written: Written,
    originals: Mapping[str, Path],
    missing: Collection[str],
) -> None:
    """From the source's files, and from the shards."""
    photos = {photo.id for photo in state.photos if photo.picture in missing}
    for name in photos & originals.keys():
        with suppress(MirageError):
            workspace.put(read_image(originals[name], bits=state.bits))
    if not written.category:
        return
    spared = {name for name, each in written.outcomes.items() if not {each.image, each.mask} & set(missing)}
    spared |= {photo.id for photo in state.photos} - photos
    shards = written.category.shards + written.category.normal_shards
    intact = [shard for shard in shards if is_intact(workspace.dataset, shard)]
    for row in read_rows(workspace.dataset, intact, ["id", "image", "mask"]):
        if row["id"] not in spared:
            workspace.put(read_image(row["image"]["bytes"]))
            workspace.put(read_mask(row["mask"]["bytes"]))
