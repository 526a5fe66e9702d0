"""The record of batch jobs. Datasets that share a work folder see each other's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from mirage_ds.errors import MirageError
from mirage_ds.files import remove, when_free, write_atomic
from mirage_ds.store.paths import batches_folder
from mirage_ds.types import Record

# Anything else is litter, such as macOS's `._x.json` or the "x (1).json" of a synced folder.
_FILE_NAME = re.compile(r"mirage-[0-9a-f]{32}\.json")


class BatchJob(Record):
    label: str
    service: str
    keys: list[str]
    name: str | None = None
    """None until the provider has confirmed the job."""
    answered: list[str] | None = None
    """Once the job has ended, the keys that it gave a reply for."""

    def ticket(self, key: str) -> str:
        """The request's name in the ledger of the dataset that submitted the job."""
        return f"{self.label}/{key}"


class JobFiles:
    """A job is open until any build has collected it, and then ended until its owner has paid for it.

    New jobs go to `work`. Those of `earlier` work folders stay where they are.
    """

    def __init__(self, work: Path, *earlier: Path) -> None:
        self._folders = list(dict.fromkeys(batches_folder(folder) for folder in (work, *earlier)))

    def open(self, service: str) -> list[BatchJob]:
        return self._listed(".", service)

    def ended(self, service: str) -> list[BatchJob]:
        return self._listed("ended", service)

    def queued(self, service: str) -> set[str]:
        return {key for job in self.open(service) for key in job.keys}

    def file(self, label: str) -> Path:
        files = [folder / f"{label}.json" for folder in self._folders]
        return next((file for file in files if file.exists()), files[0])

    def save(self, job: BatchJob) -> None:
        write_atomic(self.file(job.label), job.model_dump_json(exclude_none=True), durable=True)

    def end(self, job: BatchJob, answered: list[str]) -> None:
        file, ended = self.file(job.label), job.but(answered=answered)
        write_atomic(file.parent / "ended" / file.name, ended.model_dump_json(), durable=True)
        remove(file)

    def forget(self, job: BatchJob) -> None:
        for folder in self._folders:
            remove(folder / "ended" / f"{job.label}.json")

    def current(self, label: str) -> BatchJob | None:
        """The job as it is recorded now; None unless it is open."""
        return _read(self.file(label))

    def choosing(self) -> FileLock:
        """Held while a build chooses the requests of a new job, so that no two jobs have the same."""
        self._folders[0].mkdir(parents=True, exist_ok=True)
        return FileLock(self._folders[0] / "lock")

    @contextmanager
    def handling(self, label: str) -> Iterator[bool]:
        """The right to submit or collect one job. Yields False while another build has it."""
        file = self.file(label)
        file.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(file.with_suffix(".lock"))
        with suppress(Timeout):
            lock.acquire(blocking=False)
        try:
            yield lock.is_locked
        finally:
            lock.release()
            if not file.exists():
                with suppress(OSError):
                    file.with_suffix(".lock").unlink()

    def _listed(self, part: str, service: str) -> list[BatchJob]:
        files = [file for folder in self._folders for file in sorted((folder / part).glob("*.json"))]
        jobs = (_read(file) for file in files if _FILE_NAME.fullmatch(file.name))
        return [job for job in jobs if job and job.service == service]


def _read(file: Path) -> BatchJob | None:
    try:
        return BatchJob.model_validate_json(when_free(file.read_bytes))
    except FileNotFoundError:
        return None
    except ValidationError:
        raise MirageError(
            f"{file}, the record of a batch job, is empty or damaged. Restore it from a backup, or delete it "
            "to give the job up: replies that were not collected yet are then bought again."
        ) from None
