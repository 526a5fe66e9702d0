"""A category's ONNX file: its stamp, its digest and its threshold.

Protobuf merges whatever is appended to a message. So the digest can follow the bytes that it covers, and a
file gains an input or an output without being parsed, which keeps `onnx` out of `predict`'s start-up.
"""

import hashlib
from typing import TYPE_CHECKING

import numpy as np

from mirage_ds.detector.report import Stamp, parse
from mirage_ds.errors import MirageError

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto

STAMP = "mirage_ds"
"""The key of the `Stamp` in a file's metadata."""
OUTPUTS = ("score", "defective", "unlike", "heatmap")
THRESHOLD, DETAILS = "threshold", "details"
"""Tensors inside the graph: the one constant that verdicts and heatmaps use, and why a score is as it is."""
CAUSES = (
    "unlike the product",
    "far too dark",
    "grey, but the model is of colour photos",
    "red and blue are exchanged (BGR)",
)
"""Why a photo may be unlike the good ones."""
_HEX = 64


def _field(number: int, *parts: bytes) -> bytes:
    """A protobuf field of under 128 bytes."""
    return bytes([number << 3 | 2, sum(map(len, parts))]) + b"".join(parts)


def _seal(digest: str) -> bytes:
    """The metadata entry `sha256`."""
    return _field(14, _field(1, b"sha256"), _field(2, digest.encode()))


_SEAL = len(_seal("0" * _HEX))


def is_sealed(content: bytes) -> bool:
    return content[-_SEAL:-_HEX] == _seal("0" * _HEX)[:-_HEX]


def damaged(origin: object, cause: object) -> MirageError:
    return MirageError(
        f"{origin} is damaged or was edited: {cause}. Go back with `mirage-ds restore`, or train again. "
        "To change a threshold, use `mirage-ds threshold`."
    )


def format_1(origin: object, wish: str) -> MirageError:
    return MirageError(f"{origin} is in model format 1. Run `mirage-ds train` once more to {wish}.")


def check_seal(content: bytes, origin: object) -> str:
    """Returns the whole file's SHA-256. Format 1 has no seal, and `read_stamp` misses a lost one."""
    sha = hashlib.sha256(memoryview(content)[:-_SEAL])
    if is_sealed(content) and content[-_SEAL:] != _seal(sha.hexdigest()):
        raise damaged(origin, "its digest does not match")
    sha.update(content[-_SEAL:])
    return sha.hexdigest()


def read_stamp(text: str, content: bytes, origin: object) -> Stamp:
    stamp = parse(Stamp, text, origin)
    if stamp.format_version > 1 and not is_sealed(content):
        raise damaged(origin, "its digest is missing")
    return stamp


def unpack(content: bytes, origin: object) -> tuple["ModelProto", Stamp]:
    import onnx
    from google.protobuf.message import DecodeError

    check_seal(content, origin)
    try:
        model = onnx.load_from_string(content)
    except DecodeError as error:
        raise damaged(origin, error) from error
    text = next((entry.value for entry in model.metadata_props if entry.key == STAMP), "")
    return model, read_stamp(text, content, origin)


def pack(model: "ModelProto", stamp: Stamp) -> bytes:
    """The file, with the stamp's threshold. This changes `model`."""
    from onnx import helper, numpy_helper

    kept = next((each for each in model.graph.initializer if each.name == THRESHOLD), None)
    value = numpy_helper.from_array(np.array(stamp.threshold, np.float32), THRESHOLD)
    (kept or model.graph.initializer.add()).CopyFrom(value)
    helper.set_model_props(model, {STAMP: stamp.model_dump_json()})
    body = bytes(model.SerializeToString())
    return body + _seal(hashlib.sha256(body).hexdigest())


def opened_up(content: bytes) -> bytes:
    """With the threshold as an optional input, and the details as a last output."""
    scalar = _field(2, _field(1, b"\x08\x01", _field(2)))
    threshold, scores = _field(1, THRESHOLD.encode()), _field(1, DETAILS.encode())
    return content + _field(7, _field(11, threshold, scalar), _field(12, scores))


def in_floats(content: bytes) -> bytes:
    """The same weights without the integer operators, which CUDA would hand back to the CPU."""
    import onnx

    model = onnx.load_from_string(content)
    _dequantise(model.graph)
    return bytes(model.SerializeToString())


def _dequantise(graph: "GraphProto") -> None:
    """Values pass unrounded at a scale of 1. Weights are symmetric, so their zero points are 0."""
    from onnx import helper, numpy_helper

    del graph.value_info[:]
    weights = {each.name: each for each in graph.initializer}
    for node in graph.node:
        if node.op_type == "Scan":
            _dequantise(helper.get_node_attr_value(node, "body"))
        elif node.op_type == "DynamicQuantizeLinear":
            graph.initializer.append(numpy_helper.from_array(np.ones((), np.float32), node.output[1]))
            node.CopyFrom(helper.make_node("Identity", node.input, node.output[:1]))
        elif node.op_type == "MatMulInteger":
            matrix = weights[node.input[1]]
            matrix.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(matrix).astype("f4"), matrix.name))
            node.CopyFrom(helper.make_node("MatMul", node.input[:2], node.output))
