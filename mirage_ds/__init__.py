"""Turn photos of good parts into a labelled defect dataset.

`build` makes a dataset, `load` reads one and `split` divides it for training. `train` makes a model of it,
which `evaluate` tests and a `Detector` runs. Each is imported on first use, so that loading a dataset imports
no model library.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mirage_ds.errors import MirageError

if TYPE_CHECKING:
    from mirage_ds.actions.building import build
    from mirage_ds.actions.train import train
    from mirage_ds.dataset.loading import load, split
    from mirage_ds.detector.detector import Detector
    from mirage_ds.evaluation.evaluating import evaluate

# onnxruntime reports to Microsoft, with a lasting device id, unless it finds this when it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# Users of a mirror are often told to set this to years, which overflows when the Hub's client connects.
if len(os.environ.get("HF_HUB_ETAG_TIMEOUT", "")) > 6:
    os.environ["HF_HUB_ETAG_TIMEOUT"] = "999999"

__version__ = "0.3.0"
__all__ = ["Detector", "MirageError", "build", "evaluate", "load", "split", "train"]

_HOMES = {
    "build": "actions.building",
    "evaluate": "evaluation.evaluating",
    "load": "actions.load",
    "split": "dataset.loading",
    "train": "actions.train",
    "Detector": "detector.detector",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mirage_ds' has no attribute {name!r}")
    return getattr(import_module(f"mirage_ds.{_HOMES[name]}"), name)
