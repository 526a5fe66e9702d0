"""A process, or a thread, that runs tasks on one device. It takes them from a queue folder."""

import sys
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import JsonValue

from mirage_ds.errors import MirageError
from mirage_ds.files import when_free, write_atomic
from mirage_ds.processes.task import Device, Done, Posted, Task
from mirage_ds.runtime import device_of, is_out_of_memory
from mirage_ds.store.workspace import Workspace

POLL = 0.02
ORPHANED_AFTER = 120.0
"""Seconds without a sign of life after which a worker checks that the main process still exists."""


def tasks_in(folder: Path) -> list[Path]:
    """Tasks and their answers are numbered, which litter such as macOS's `._1.json` is not."""
    return sorted(folder.glob("[0-9]*.json"))


def owner_lock(queue: Path) -> FileLock:
    """The main process holds it for as long as it lives, even while it is suspended."""
    return FileLock(queue / "owner", thread_local=False)


class Worker:
    def __init__(self, workspace: Workspace, queue: Path, device: str, threads: int) -> None:
        """`threads` is this worker's share of the machine's cores."""
        self._workspace, self._queue, self._device = workspace, queue, Device(device)
        self._batch, self._threads = (
            (min(threads, 8), 2) if device == "cpu" else (8, max(4, min(threads, 12)))
        )
        self._long = threading.Lock()
        """Held with a task that runs `alone`."""
        self._failure: Exception | None = None

    def serve(self) -> None:
        """Work until the queue is closed. While one thread uses the device, the others decode and store."""
        threads = [threading.Thread(target=self._work, daemon=True) for _ in range(self._threads)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        if self._failure:
            raise self._failure

    def _work(self) -> None:
        beat, heard = b"", time.monotonic()
        try:
            while not self._failure and (time.monotonic() - heard < ORPHANED_AFTER or self._has_owner()):
                if beat != (beat := when_free((self._queue / "alive").read_bytes)):
                    heard = time.monotonic()
                if tasks := self._claim():
                    self._answer(tasks)
                else:
                    time.sleep(POLL)
        except FileNotFoundError:
            return  # The queue was closed.
        except Exception as error:
            self._failure = error

    def _has_owner(self) -> bool:
        """Silence may be Ctrl-Z or a laptop's sleep, and some network disks share no locks: it takes both."""
        try:
            with owner_lock(self._queue).acquire(timeout=10 * POLL):
                return False
        except Timeout:
            return True

    def _claim(self) -> dict[str, Task]:
        """Take a batch for one model. Of all who try to rename a task's file, one succeeds."""
        tasks: dict[str, Task] = {}
        for file in tasks_in(self._queue / "todo"):
            # Windows refuses while another worker reads the file. If neither takes it, both look again.
            with suppress(FileNotFoundError, PermissionError):
                task = Posted.model_validate_json(file.read_bytes()).task()
                if all(task.joins(other) for other in tasks.values()) and self._take(task, file):
                    tasks[file.name] = task
            if tasks and (
                len(tasks) >= self._batch or not (first := next(iter(tasks.values()))).joins(first)
            ):
                break
        return tasks

    def _take(self, task: Task, file: Path) -> bool:
        if task.alone and not self._long.acquire(blocking=False):
            return False
        try:
            file.replace(self._queue / "taken" / file.name)
        except OSError:
            if task.alone:
                self._long.release()
            raise
        return True

    def _answer(self, tasks: dict[str, Task]) -> None:
        batch = list(tasks.values())
        try:
            answers = [Done(value=value) for value in self._run(batch)]
        except Exception as error:
            expected = isinstance(error, MirageError | OSError)
            answers = [Done(error=str(error) if expected else traceback.format_exc())] * len(tasks)
        if batch[0].alone:
            self._long.release()
        for name, answer in zip(tasks, answers, strict=True):
            if (self._queue / "alive").exists():
                write_atomic(self._queue / "done" / name, answer.model_dump_json())

    def _run(self, batch: list[Task]) -> Sequence[JsonValue]:
        """Where memory runs out, halve this batch and all that follow."""
        try:
            return batch[0].run(batch, self._device, self._workspace)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        if len(batch) == 1:
            raise MirageError(
                f"{self._device.name} has too little memory for one sample. Free some, use fewer processes "
                "or smaller models, or choose another --device. Finished samples and all replies are kept."
            )
        self._batch = min(self._batch, half := len(batch) // 2)
        return [*self._run(batch[:half]), *self._run(batch[half:])]


if __name__ == "__main__":
    dataset, queue, index, threads = sys.argv[1:]
    Worker(Workspace(Path(dataset)), Path(queue), device_of(int(index)), int(threads)).serve()
