"""Bringing a dataset up to date without buying or adding anything."""

from collections.abc import Sequence
from pathlib import Path

from mirage_ds.billing.client import open_client
from mirage_ds.billing.quote import Consent
from mirage_ds.dataset.manifest import Manifest, manifest_or_empty, read_manifest
from mirage_ds.dataset.verify import damaged_files
from mirage_ds.editors.registry import load_editor, loads_code
from mirage_ds.errors import MirageError
from mirage_ds.pipeline.assemble import write
from mirage_ds.pipeline.category import CategoryBuild, Orders, Progress
from mirage_ds.pipeline.guard import check_plan, mend
from mirage_ds.pipeline.prepare import options_of
from mirage_ds.pipeline.rounds import Rounds
from mirage_ds.processes.launch import Launch
from mirage_ds.processes.pool import worker_pool
from mirage_ds.settings import Settings
from mirage_ds.store.state import CategoryState, load_memory, load_state
from mirage_ds.store.workspace import Workspace
from mirage_ds.store.written import Written, own_decisions, waiting_decisions
from mirage_ds.text import some


def reopen(
    out: Path, states: Sequence[CategoryState], manifest: Manifest | None = None, orders: Orders | None = None
) -> list[CategoryBuild]:
    """Categories that make no new attempt. Their editors can read stored replies, and none is user code."""
    workspace, manifest = Workspace(out), manifest or manifest_or_empty(out)
    decisions, client = workspace.decisions(), open_client(out, load_memory(out).work)
    categories = []
    for state in states:
        ours = state.imported is None and not loads_code(state.design.editor)
        editor = (
            load_editor(state.design.editor, options_of(state.design, Settings().timeout)) if ours else None
        )
        written, run = (
            Written(workspace, manifest, state.name),
            Progress(own_decisions(decisions, state.name)),
        )
        own = orders or Orders(extends=state.imported is not None)
        categories.append(CategoryBuild(state, workspace, client, editor, written, own, run))
    return categories


def rewrite(
    out: Path, categories: Sequence[CategoryBuild], processes: int = 1, launch: Launch | None = None
) -> Manifest:
    """Derive their rows again. The caller has claimed the folder."""
    client = categories[0].client if categories else open_client(out, None)
    for category in categories:
        mend(category)
    check_plan(categories)
    with worker_pool(Workspace(out), processes, launch) as pool:
        Rounds(categories, Settings(), pool, client, Consent(client.ledger, 0)).run()
    return write(out, categories, max(manifest_or_empty(out).spent_usd, client.ledger.spent))


def refresh(out: Path) -> Manifest:
    """Apply the decisions that wait, and write damaged shards again. The caller has claimed the folder."""
    manifest = read_manifest(out)
    waiting, states = waiting_decisions(Workspace(out), manifest), []
    for name, category in manifest.categories.items():
        if (damaged := damaged_files(out, category)) or name in waiting:
            if not (state := load_state(out, "written", name)):
                what = f"{some(damaged)} is damaged or missing" if damaged else "decisions wait"
                raise MirageError(
                    f"In {out}, {what}, and work/ has no record from which to write {name!r} again. "
                    "Restore the folder from a backup, or download it again."
                )
            states.append(state)
    return rewrite(out, reopen(out, states))
