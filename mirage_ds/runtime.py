"""What this machine has: optional libraries, cores, devices and threads."""

import gc
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial, wraps
from importlib.util import find_spec
from typing import Any, cast

from mirage_ds.errors import MirageError

_MEMORY_AT_ONCE, _BYTES_A_PIXEL = 2**31, 30
_MAX_THREADS = 8
"""Each holds a whole photo, so this bounds the memory."""
_CHOSEN = "MIRAGE_DEVICE"


def require(*modules: str) -> None:
    if missing := [name for name in modules if find_spec(name) is None]:
        raise MirageError(
            f"This benchmark needs {', '.join(missing)}. Install mirage-ds with its [bench] extra."
        )


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads() -> int:
    """A launcher sets OMP_NUM_THREADS to divide the cores between its processes."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores(), _MAX_THREADS, int(limit) if limit.isdecimal() and int(limit) else _MAX_THREADS)


def threads_for(pixels: int) -> int:
    """How many photos of this size to work on at once."""
    room = _MEMORY_AT_ONCE
    if sys.platform != "win32":
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            room = min(room, limit // 2)
    return max(1, min(cores(), room // max(1, _BYTES_A_PIXEL * pixels)))


def is_out_of_memory(error: BaseException) -> bool:
    """As Python, torch, OpenCV and onnxruntime each say it."""
    words = "out of memory|insufficient memory|allocate memory|bad_alloc|can't start new thread"
    return isinstance(error, MemoryError) or bool(re.search(words, str(error), re.IGNORECASE))


@contextmanager
def using_device(name: str | None) -> Iterator[None]:
    """Have `best_device` answer with the user's choice, in worker processes too. None changes nothing."""
    if name is None:
        yield
        return
    name, before = name.strip().lower(), os.environ.get(_CHOSEN, "")
    if name not in (present := _devices() if name != "cpu" else ["cpu"]):
        raise MirageError(f"--device {name}: this machine has only {', '.join(present)}.")
    os.environ[_CHOSEN] = name
    try:
        yield
    finally:
        os.environ[_CHOSEN] = before


@contextmanager
def without_collecting() -> Iterator[None]:
    """Importing torch and tracing a model make millions of objects, which the collector would walk again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _devices() -> list[str]:
    """The best first."""
    import torch

    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0)]
    return [*(["cuda", *gpus] if gpus else []), *["mps"] * torch.backends.mps.is_available(), "cpu"]


def best_device() -> str:
    return os.environ.get(_CHOSEN) or _devices()[0]


def device_of(index: int) -> str:
    """The device of the `index`-th process on this machine. `cuda` means all GPUs in turn."""
    if (device := best_device()) != "cuda":
        return device
    gpus = [name for name in _devices() if name.startswith("cuda:")]
    return gpus[index % len(gpus)]


def shared[R, **P](size: int) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Cache the latest results. A thread waits for one that another is making, and must not write to it."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @lru_cache(maxsize=size)
        def slot(*arguments: Any) -> tuple[threading.Lock, Callable[[], R]]:
            return threading.Lock(), lru_cache(partial(function, *arguments))

        guard = threading.Lock()

        @wraps(function)
        def once(*arguments: Any) -> R:
            with guard:
                turn, make = slot(*arguments)
            with turn:
                return make()

        return cast(Callable[P, R], once)

    return decorate


def one_thread_each[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Run torch code on each item with a single thread, on as many items at once as torch has threads.

    A sum that several threads share is rounded differently for each number of them.
    """
    import torch

    threads = torch.get_num_threads()

    def alone(item: T) -> R:
        torch.get_num_threads()  # A new thread's first use of torch would undo the next line.
        torch.set_num_threads(1)
        return function(item)

    try:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(alone, items))
    finally:
        torch.set_num_threads(threads)
