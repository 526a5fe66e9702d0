"""Joining the processes that `accelerate launch` or torchrun started. They meet once, at the start."""

import atexit
import os
from dataclasses import dataclass
from pathlib import Path

from mirage_ds.errors import MirageError
from mirage_ds.processes.worker import Worker
from mirage_ds.runtime import best_device, cores, device_of
from mirage_ds.store.paths import queues_folder
from mirage_ds.store.workspace import Workspace


@dataclass(frozen=True)
class Launch:
    """This process's place among those that `accelerate launch` or torchrun started."""

    rank: int
    size: int
    device: str
    threads: int
    """Its share of this machine's cores."""


def join_launch() -> Launch | None:
    size = int(os.environ.get("WORLD_SIZE", "1"))
    if size == 1:
        return None
    from accelerate import PartialState

    # Left to itself on CPUs, PartialState makes every process rank 0 of 1, and each would do all the work.
    # The ranks only agree on a name, which gloo can do with any number of them on a GPU, and on Windows.
    state = PartialState(cpu=not best_device().startswith("cuda"), backend="gloo")
    if state.num_processes != size:
        raise MirageError(
            f"The launcher started {size} processes, but Accelerate sees {state.num_processes}."
        )
    # A group that is still open when the interpreter exits can abort the process.
    atexit.register(state.destroy_process_group)
    threads = max(1, cores() // int(os.environ.get("LOCAL_WORLD_SIZE", size)))
    return Launch(state.process_index, size, device_of(state.local_process_index), threads)


def agree_on(name: str | None) -> str:
    from torch.distributed import broadcast_object_list

    broadcast_object_list(names := [name])
    return str(names[0])


def assist(out: Path, launch: Launch) -> None:
    """What every rank but the first does."""
    Worker(Workspace(out), queues_folder(out) / agree_on(None), launch.device, launch.threads).serve()
