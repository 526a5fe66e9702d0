"""Running ONNX graphs: a session on a device, and photos spread over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeAlias, TypeVar

import onnxruntime

from mirage_ds import __version__
from mirage_ds.errors import MirageError
from mirage_ds.runtime import cores

Session: TypeAlias = onnxruntime.InferenceSession
Item = TypeVar("Item")
Result = TypeVar("Result")
_MAX_THREADS = 8
"""Each holds a whole photo, so this bounds the memory."""


def threads() -> int:
    """A launcher sets OMP_NUM_THREADS to divide the cores between its processes."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores(), _MAX_THREADS, int(limit) if limit.isdecimal() and int(limit) else _MAX_THREADS)


def open_session(model: bytes, device: str = "cpu", workers: int = 1) -> Session:
    """From bytes, so that a model cannot name other files. `workers` threads share the work of each call."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = workers
    options.log_severity_level = 3
    if device == "cpu":
        return Session(model, options, ["CPUExecutionProvider"])
    kind, _, number = device.partition(":")
    if kind != "cuda" or not (number or "0").isdecimal():
        raise MirageError(f"--device is cpu, cuda or cuda:N for a trained model, not {device!r}.")
    cuda = "CUDAExecutionProvider"
    if cuda in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()  # It does not look among the CUDA libraries that pip installed.
        session = Session(model, options, [(cuda, {"device_id": int(number or 0)})])
        if cuda in session.get_providers():
            return session
    raise MirageError(
        f"--device {device} needs a GPU and onnxruntime-gpu: `pip uninstall onnxruntime onnxruntime-gpu`, "
        "then `pip install onnxruntime-gpu`. Or use --device cpu."
    )


def versions() -> dict[str, str]:
    """Scores move a little between versions of either."""
    return {"mirage-ds": __version__, "onnxruntime": onnxruntime.__version__}


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order. Unlike `Executor.map`, it takes an item only when a thread is about to be free."""
    with ThreadPoolExecutor(count := threads()) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
