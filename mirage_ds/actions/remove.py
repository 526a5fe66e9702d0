"""`mirage-ds remove`: taking a category or a defect type out of a dataset for good."""

from pathlib import Path

from mirage_ds.actions.refresh import reopen, rewrite
from mirage_ds.dataset.manifest import Manifest, manifest_or_empty, read_manifest
from mirage_ds.dataset.writing import write_dataset
from mirage_ds.errors import MirageError
from mirage_ds.pipeline.photos import select
from mirage_ds.store.removals import Removal, removals
from mirage_ds.store.state import CategoryState, claimed, load_state, load_states, save_state
from mirage_ds.store.workspace import Workspace


def remove(out: Path, category: str, defect_type: str | None = None, *, undo: bool = False) -> Manifest:
    """`undo` brings a category back at once, and a defect type at the next build. Both are free."""
    if not load_states(out):
        read_manifest(out)
    with claimed(out):
        manifest, states = manifest_or_empty(out), load_states(out)
        (name,) = select(manifest.categories | states, [category])
        state = states.get(name) or CategoryState(name=name)
        if defect_type is not None:
            return _remove_defect(out, manifest, state, defect_type, undo=undo)
        manifest = _bring_back(out, manifest, name) if undo else manifest
        save_state(out, "started", state.but(removed=not undo))
        return manifest if undo else _take_out(out, manifest, name)


def _take_out(out: Path, manifest: Manifest, name: str) -> Manifest:
    workspace = Workspace(out)
    if stored := manifest.categories.get(name):
        Removal(name=name, category=stored, outcomes=workspace.outcomes(name)).save(out)
    manifest = write_dataset(out, {}, manifest.spent_usd, without=[name])
    workspace.forget_outcomes(name)
    return manifest


def _bring_back(out: Path, manifest: Manifest, name: str) -> Manifest:
    """Its shards are gone, so it is written as a category with damaged shards is."""
    removal, state = removals(out).get(name), load_state(out, "written", name)
    if removal and removal.outcomes and state and name not in manifest.categories:
        Workspace(out).save_outcomes(name, removal.outcomes)
        before = manifest.but(categories={name: removal.category})
        manifest = rewrite(out, reopen(out, [state], before))
    if removal:
        removal.forget(out)
    return manifest


def _remove_defect(
    out: Path, manifest: Manifest, started: CategoryState, name: str, *, undo: bool
) -> Manifest:
    stored = manifest.categories.get(started.name)
    written = load_state(out, "written", started.name) if stored else None
    if stored and not written:
        raise MirageError(f"{out} has no work/ from which to write {started.name!r} again. Restore it.")
    present = {*(stored.counts if stored else ()), *(defect.name for defect in started.defects)}
    (name,) = select(dict.fromkeys({*present, *started.removed_defects}), [name], "defect type")
    removed = set(started.removed_defects) - {name} if undo else {*started.removed_defects, name}
    if present <= removed:
        raise MirageError(f"{name!r} is the last defect type of {started.name!r}. Remove the whole category.")
    if written and not undo:  # The next build sees that it has come back, and makes room for it.
        manifest = rewrite(out, reopen(out, [written.but(removed_defects=sorted(removed))]))
    save_state(out, "started", started.but(removed_defects=sorted(removed)))
    return manifest
