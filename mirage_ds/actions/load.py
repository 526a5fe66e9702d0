"""`mirage_ds.load`, with the reviewer's latest decisions."""

from functools import wraps
from pathlib import Path
from typing import Any

from mirage_ds.dataset import loading
from mirage_ds.store.paths import has_reviews


@wraps(loading.load)
def load(path_or_repo: str | Path, *arguments: Any, **options: Any) -> Any:
    if has_reviews(Path(path_or_repo).expanduser()):
        from mirage_ds.actions.reading import up_to_date

        up_to_date(path_or_repo, verify=False)
    return loading.load(path_or_repo, *arguments, **options)
