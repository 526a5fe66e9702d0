"""One writer at a time for a dataset's folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from mirage_ds.errors import MirageError


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold `folder/work/lock`, or fail at once. It is not reentrant, and a killed holder frees it."""
    file = Path(folder) / "work" / "lock"
    file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(file)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise MirageError(
            f"Another mirage-ds command is writing {folder}. Wait for it to end, or use another folder."
        ) from None
    try:
        yield
    finally:
        lock.release()
