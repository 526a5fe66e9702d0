"""`mirage-ds push`."""

from pathlib import Path

from mirage_ds.actions.refresh import refresh
from mirage_ds.dataset.manifest import read_manifest
from mirage_ds.dataset.push import check_push, push
from mirage_ds.pipeline.running import require_repo
from mirage_ds.store.state import claimed, load_memory, removed_categories


def publish(out: Path, repo: str | None, *, public: bool = False, replace: bool = False) -> str:
    """Push the dataset with the reviewer's latest decisions."""
    read_manifest(out)
    repo = require_repo(repo or load_memory(out).repo)
    check_push(repo, public=public, replace=replace)
    with claimed(out):
        refresh(out)
        return push(out, repo, public=public, replace=replace, removed=removed_categories(out))
