"""`mirage-ds export --format portable`: a model for OpenVINO, OpenCV and TensorRT."""

import json
from pathlib import Path

import torch

from mirage_ds.detector.folder import is_model, open_listing
from mirage_ds.detector.graphs import portable_graph
from mirage_ds.detector.model import Model
from mirage_ds.detector.network import Network
from mirage_ds.errors import MirageError
from mirage_ds.files import remove, write_atomic

_PRODUCER = b"mirage-ds"


def export_portable(place: str | Path, out: Path, categories: tuple[str, ...] = ()) -> list[Path]:
    """From a model's folder or Hub id, write each category's ONNX and JSON file. Returns the former."""
    listing = open_listing(place)
    if is_model(out):
        raise MirageError(f"--out {out} is a model's folder, whose files have the same names. Name another.")
    written = []
    for name in map(listing.choose, categories or listing.index.categories or [listing.choose(None)]):
        model = Model.open(listing.files(name), "export it")
        report, file = model.report, out / model.report.file
        if file.exists() and not _is_ours(file):
            raise MirageError(f"{file} is in the way. Delete it, or use another --out.")
        assert report.framing
        network = Network.restore({key: torch.tensor(it) for key, it in model.tensors.items()})
        threshold, (height, width) = report.calibration.threshold, report.framing.size
        content = portable_graph(network, report.framing, threshold).SerializeToString()
        facts = {"height": height, "width": width, "threshold": threshold, "bits": model.bits}
        # A kill must not leave the new graph beside the old threshold.
        remove(file.with_suffix(".json"))
        write_atomic(file, content)
        text = json.dumps(facts | {"category": name, "model_sha256": report.sha256}, indent=2)
        write_atomic(file.with_suffix(".json"), text + "\n")
        written.append(file)
    return written


def _is_ours(file: Path) -> bool:
    """An earlier export. An ONNX file begins with its producer, and only a default one has a stamp."""
    content = file.read_bytes()
    return _PRODUCER in content[:32] and b'"format_version"' not in content
