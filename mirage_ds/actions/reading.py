"""What every reader of a dataset's folder does first, so that it gets no rejected or damaged sample."""

from pathlib import Path

from mirage_ds.console import console
from mirage_ds.dataset.manifest import MANIFEST, read_manifest
from mirage_ds.dataset.verify import damaged_files
from mirage_ds.store.state import claimed
from mirage_ds.store.workspace import Workspace
from mirage_ds.store.written import waiting_decisions


def up_to_date(dataset: str | Path, *, verify: bool = True) -> None:
    """Apply the decisions that wait and, with `verify`, mend damaged shards. A Hub id is left alone.

    A folder that needs neither is only read.
    """
    folder = Path(dataset).expanduser()
    if not (folder / MANIFEST).is_file():
        return
    manifest = read_manifest(folder)
    if waiting := sum(waiting_decisions(Workspace(folder), manifest).values()):
        console.print(f"Applying {waiting} review decision(s) to {folder}.")
    if waiting or (verify and any(damaged_files(folder, each) for each in manifest.categories.values())):
        from mirage_ds.actions.refresh import refresh

        with claimed(folder):
            refresh(folder)
