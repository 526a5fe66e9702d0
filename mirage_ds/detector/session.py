"""Running ONNX graphs: a session on a device."""

import onnxruntime

from mirage_ds import __version__
from mirage_ds.errors import MirageError

type Session = onnxruntime.InferenceSession


def open_session(model: bytes, device: str = "cpu", workers: int = 1) -> Session:
    """From bytes, so that a model cannot name other files. `workers` threads share the work of each call."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = workers
    options.log_severity_level = 3
    if device == "cpu":
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    kind, _, number = device.partition(":")
    if kind != "cuda" or not (number or "0").isdecimal():
        raise MirageError(f"--device is cpu, cuda or cuda:N for a trained model, not {device!r}.")
    cuda = "CUDAExecutionProvider"
    if cuda in onnxruntime.get_available_providers():
        onnxruntime.preload_dlls()  # It does not look among the CUDA libraries that pip installed.
        session = onnxruntime.InferenceSession(model, options, [(cuda, {"device_id": int(number or 0)})])
        if cuda in session.get_providers():
            return session
    raise MirageError(
        f"--device {device} needs a GPU and onnxruntime-gpu: `pip uninstall onnxruntime onnxruntime-gpu`, "
        "then `pip install onnxruntime-gpu`. Or use --device cpu."
    )


def versions() -> dict[str, str]:
    """Scores move a little between versions of either."""
    return {"mirage-ds": __version__, "onnxruntime": onnxruntime.__version__}
