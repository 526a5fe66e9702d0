"""The queue between the main process and its workers, with a task that needs no model."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from mirage_ds import files
from mirage_ds.processes import pool, worker
from mirage_ds.processes.task import LoadTask, Model
from mirage_ds.store.workspace import Workspace

TASK = LoadTask(model=Model(loader="mirage_ds.files:digest", spec="nothing"))
# A build in miniature, whose workers grow suspicious after 0.2 s. It runs a task for each line of input.
QUICK = "from mirage_ds.processes import worker; worker.ORPHANED_AFTER = 0.2\n"
CHILD = f"""{QUICK}
import pathlib, sys
from mirage_ds.store.workspace import Workspace
worker.Worker(Workspace(pathlib.Path("out")), pathlib.Path(sys.argv[1]), "cpu", 1).serve()
"""
MAIN = f"""{QUICK}
import pathlib, subprocess, sys
from mirage_ds.store.workspace import Workspace
from mirage_ds.processes import pool
from mirage_ds.processes.task import LoadTask
pool.device_of, pool.TICKS_A_BEAT = lambda index: "cpu", 2
pool.WorkerPool._spawn = lambda self, _: subprocess.Popen([sys.executable, "-c", {CHILD!r}, self._queue])
with pool.worker_pool(Workspace(pathlib.Path("out")), int(sys.argv[1])) as workers:
    for line in sys.stdin:
        workers.submit(LoadTask.model_validate_json({TASK.model_dump_json()!r})).result(60)
        print("done", flush=True)
"""


@pytest.fixture
def workers(out, monkeypatch):
    monkeypatch.setattr(pool, "device_of", lambda index: "cpu")
    monkeypatch.setattr(pool, "TICKS_A_BEAT", 2)
    with pool.worker_pool(Workspace(out)) as started:
        yield started


def start(processes):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", MAIN, str(processes)], text=True, bufsize=1, **pipes)


def run_a_task(main):
    main.stdin.write("\n")
    return main.stdout.readline() == "done\n"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no Ctrl-Z")
@pytest.mark.parametrize("processes", [1, 2])
def test_a_build_goes_on_after_it_was_suspended(processes):
    with start(processes) as main:
        assert run_a_task(main)
        main.send_signal(signal.SIGSTOP)
        time.sleep(1.5)
        main.send_signal(signal.SIGCONT)
        time.sleep(0.3)
        assert run_a_task(main)
    assert main.returncode == 0


def test_workers_end_when_the_main_process_is_killed():
    with start(2) as main:
        assert run_a_task(main)
        main.kill()
        # The workers share its output, which ends only when they do.
        assert main.communicate(timeout=60)[0] == ""


def test_a_clock_that_leaps_neither_ends_a_worker_nor_repeats_a_task(workers, monkeypatch):
    runs, asleep, clock = [], threading.Event(), time.monotonic

    def run(batch, *_):
        runs.append(batch)
        time.sleep(0.2)
        asleep.set()
        time.sleep(0.4)
        return [None]

    monkeypatch.setattr(LoadTask, "run", staticmethod(run))
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 3600 * asleep.is_set())
    for _ in range(2):
        workers.submit(TASK).result(30)
    assert len(runs) == 2


def test_litter_in_the_queue_is_ignored(workers, out):
    workers.submit(TASK).result(30)
    for part in ("todo", "taken", "done"):
        (next(out.glob("work/queue/*")) / part / "._000000001.json").write_bytes(b"\0\5\x16\7")
    assert [workers.submit(TASK).result(30) for _ in range(3)] == [None] * 3


def test_a_worker_that_breaks_fails_the_build_instead_of_hanging_it(workers, monkeypatch):
    monkeypatch.setattr(worker.Worker, "_claim", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        workers.submit(TASK).result(30)


@pytest.fixture
def windows(monkeypatch):
    """Every file is in use the first two times that it is read, renamed or deleted, again and again."""
    tries = Counter()

    def refusing(action):
        def act(path, *arguments, **options):
            tries[action, path] += 1
            if tries[action, path] % 3 and os.path.exists(path):  # noqa: PTH110
                raise PermissionError(13, "The file is being used by another process", str(path))
            return action(path, *arguments, **options)

        return act

    for name in ("read_bytes", "rename", "replace", "unlink"):
        monkeypatch.setattr(Path, name, refusing(getattr(Path, name)))
    return tries


def test_the_queue_works_where_open_files_cannot_be_moved(windows, workers):
    futures = [workers.submit(TASK) for _ in range(20)]
    assert [future.result(30) for future in futures] == [None] * 20
    assert {action.__name__ for action, _ in windows} >= {"read_bytes", "replace", "unlink"}


def test_a_file_that_stays_in_use_keeps_its_content_and_the_error_is_raised(windows, tmp_path, monkeypatch):
    file = tmp_path / "folder" / "file"
    files.write_atomic(file, "old")
    monkeypatch.setattr(files, "IN_USE_PAUSES", (0, 0))
    monkeypatch.setattr(Path, "replace", lambda *_: (_ for _ in ()).throw(PermissionError("in use")))
    with pytest.raises(PermissionError):
        files.write_atomic(file, "new")
    assert file.read_text() == "old" and list(file.parent.iterdir()) == [file]
