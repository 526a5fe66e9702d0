"""`mirage-ds clean`: freeing the pictures in the work folder that the dataset no longer uses."""

from pathlib import Path

from mirage_ds.actions.refresh import refresh
from mirage_ds.dataset.manifest import read_manifest
from mirage_ds.store.removals import removals
from mirage_ds.store.results import delete_result, save_result, stored_results
from mirage_ds.store.state import claimed, load_state, load_states
from mirage_ds.store.workspace import Workspace


def clean(out: Path) -> tuple[int, int]:
    """Returns how many pictures and bytes went. Replies, decisions and the edits behind them all stay."""
    read_manifest(out)
    with claimed(out):
        refresh(out)
        workspace = Workspace(out)
        outcomes, decisions = {each.sample.id: each for each in workspace.outcomes()}, workspace.decisions()
        outcomes |= {it.sample.id: it for each in removals(out).values() for it in each.outcomes}
        used: set[str] = set().union(*(each.pictures for each in outcomes.values()))
        used = used.union(*(each.pictures for each in decisions.values()))
        imported = set()
        for name, started in load_states(out).items():
            for state in (started, load_state(out, "written", name) or started):
                used |= state.pictures | {region.mask for region in workspace.regions(name).values()}
                imported |= {attempt.id for attempt in state.imported or ()}
        for name, result in stored_results(workspace):
            painted = result.edit and result.edit.exact and name not in imported
            if painted and name not in outcomes and name not in decisions:
                delete_result(workspace, name)
                continue
            used |= result.edit.pictures if result.edit else set()
            if (needed := result.without(result.pictures - used)) and needed != result:
                save_result(workspace, name, needed)
        unused = [file for file in workspace.picture_files() if file.stem not in used]
        size = sum(file.stat().st_size for file in unused)
        for file in unused:
            file.unlink()
    return len(unused), size
