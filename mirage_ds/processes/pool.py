"""The processes that run the tasks, and the queue folder through which the main process feeds them.

Tasks and answers are files, so the ranks of a launcher meet once, at the start, and never wait for each
other again. The main process alone buys images and writes the dataset.
"""

import itertools
import os
import shutil
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from mirage_ds.console import console
from mirage_ds.errors import MirageError
from mirage_ds.files import remove, when_free, write_atomic
from mirage_ds.processes.launch import Launch, agree_on
from mirage_ds.processes.task import Done, Posted, Task
from mirage_ds.processes.worker import POLL, Worker, owner_lock, tasks_in
from mirage_ds.runtime import cores, device_of
from mirage_ds.store.paths import queues_folder
from mirage_ds.store.workspace import Workspace

ABANDONED_AFTER = 900.0
"""Seconds after which a task that was taken and not answered is offered again.

They are counted in the watcher's ticks, which stand still while the build is suspended.
"""
TICKS_A_BEAT = 100


class WorkerPool:
    """Starts on the first task, so that a build which needs no model never imports torch."""

    def __init__(self, workspace: Workspace, processes: int, launch: Launch | None) -> None:
        self.size = launch.size if launch else processes
        self.width = 48 * self.size
        """How many tasks in the queue keep every worker busy."""
        self._workspace, self._launch = workspace, launch
        self._queue = queues_folder(workspace.dataset) / uuid.uuid4().hex
        self._numbers = itertools.count()
        self._futures: dict[str, Future[Any]] = {}
        self._taken_at: dict[str, int] = {}
        self._owner = owner_lock(self._queue)
        self._children: list[subprocess.Popen[bytes]] = []
        self._threads: list[threading.Thread] = []
        self._closed = threading.Event()
        self._failure: Exception | None = None

    def submit(self, task: Task) -> Future[Any]:
        if not self._threads:
            self.start()
        name = f"{next(self._numbers):09d}.json"
        future = self._futures[name] = Future()
        write_atomic(self._queue / "todo" / name, Posted.of(task).model_dump_json())
        return future

    def start(self) -> None:
        shutil.rmtree(self._queue.parent, ignore_errors=True)
        for folder in ("todo", "taken", "done"):
            (self._queue / folder).mkdir(parents=True)
        self._owner.acquire()
        write_atomic(self._queue / "alive", "")
        if self._launch:
            agree_on(self._queue.name)
        if self._launch or self.size == 1:
            device = self._launch.device if self._launch else device_of(0)
            worker = Worker(
                self._workspace, self._queue, device, self._launch.threads if self._launch else cores()
            )
            self._threads.append(threading.Thread(target=self._serve, args=[worker], daemon=True))
        else:
            self._children = [self._spawn(index) for index in range(self.size)]
            device = ", ".join(dict.fromkeys(map(device_of, range(self.size))))
        console.print(f"Models run on {device}" + (f", in {self.size} processes." if self.size > 1 else "."))
        self._threads.append(threading.Thread(target=self._watch, daemon=True))
        for thread in self._threads:
            thread.start()

    def _serve(self, worker: Worker) -> None:
        try:
            worker.serve()
        except Exception as error:
            self._failure = self._failure or error

    def _spawn(self, index: int) -> subprocess.Popen[bytes]:
        threads = str(max(1, cores() // self.size))
        arguments = [str(self._workspace.dataset), str(self._queue), str(index), threads]
        environment = {"OMP_NUM_THREADS": threads, **os.environ}
        # -P keeps the current folder off the import path. In a session of its own, Ctrl-C does not reach it.
        command = [sys.executable, "-P", "-m", "mirage_ds.processes.worker", *arguments]
        return subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, start_new_session=True)

    def _watch(self) -> None:
        for tick in itertools.count():
            if self._closed.wait(POLL):
                return
            try:
                self._collect()
                if tick % TICKS_A_BEAT == 0:
                    self._look_after(tick)
            except Exception as error:
                self._failure = self._failure or error
            while self._failure and self._futures:
                self._futures.popitem()[1].set_exception(self._failure)

    def _collect(self) -> None:
        for file in tasks_in(self._queue / "done"):
            done = Done.model_validate_json(when_free(file.read_bytes))
            remove(self._queue / "taken" / file.name)
            remove(file)
            if done.error:
                raise MirageError(done.error)
            if future := self._futures.pop(file.name, None):
                future.set_result(done.value)

    def _look_after(self, tick: int) -> None:
        write_atomic(self._queue / "alive", str(tick))
        if codes := [code for child in self._children if (code := child.poll()) is not None]:
            raise MirageError(
                f"A worker process died (exit code {codes[0]}), perhaps for lack of memory. "
                "Run the same command again: finished samples and all replies are kept."
            )
        taken = tasks_in(self._queue / "taken")
        self._taken_at = {file.name: self._taken_at.get(file.name, tick) for file in taken}
        for file in taken:
            if (tick - self._taken_at[file.name]) * POLL > ABANDONED_AFTER:
                with suppress(FileNotFoundError, PermissionError):
                    file.replace(self._queue / "todo" / file.name)
                    del self._taken_at[file.name]

    def close(self, *, wait: bool) -> None:
        self._closed.set()
        if self._threads:
            self._threads[-1].join()
        remove(self._queue / "alive")
        for child in self._children:
            child.kill()
            child.wait()
        # A thread that is still inside torch when the interpreter exits aborts the process.
        for thread in self._threads:
            thread.join(None if wait else 20)
        self._owner.release()
        shutil.rmtree(self._queue.parent, ignore_errors=True)


@contextmanager
def worker_pool(
    workspace: Workspace, processes: int = 1, launch: Launch | None = None
) -> Iterator[WorkerPool]:
    pool, finished = WorkerPool(workspace, processes, launch), False
    try:
        if launch:
            pool.start()
        yield pool
        finished = True
    finally:
        pool.close(wait=finished)
