"""One writer at a time for a folder."""

from pathlib import Path

from filelock import AcquireReturnProxy, FileLock, Timeout

from mirage_ds.errors import MirageError


def locked(folder: Path, name: str = "work/lock") -> AcquireReturnProxy:
    """Hold the folder's lock, or fail at once. It is not reentrant, and a killed holder frees it."""
    Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(Path(folder, name)).acquire(blocking=False)
    except Timeout:
        raise MirageError(
            f"Another mirage-ds command is writing {folder}. Wait for it to end, or use another folder."
        ) from None
