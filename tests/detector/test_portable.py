"""The float graphs against the int8 file, in the runtimes that they are for."""

import json
import sys

import cv2
import numpy as np
import onnx
import pytest
from PIL import Image
from support.detectors import part, spotted

from mirage_ds.detector import model_file
from mirage_ds.detector.portable import export_portable
from mirage_ds.detector.session import open_session

# Each is listed as supported in docs/operators.md of onnx-tensorrt.
TENSORRT = """Abs Add And ArgMax ArgMin AveragePool Cast Clip Concat Conv DepthToSpace Div Erf Exp Expand
Gather GatherElements Gemm Greater Identity LayerNormalization Less Log MatMul Max MaxPool Min Mul Neg Not Or
Pad Pow
ReduceMax ReduceMean ReduceMin ReduceSum Relu Reshape Resize Sigmoid Slice Softmax Split Sqrt Squeeze Sub Tanh
TopK Transpose Unsqueeze Where"""
PHOTOS = [part(seed) for seed in range(100, 149)] + [spotted(part(n), n)[0] for n in range(149, 198)]
PHOTOS += [part(0, size=(150, 150)), np.zeros((9, 9, 3), np.uint8)]


@pytest.fixture(scope="module")
def exported(model, tmp_path_factory):
    (file,) = export_portable(model, tmp_path_factory.mktemp("portable"))
    return file


@pytest.fixture(scope="module")
def expected(detector):
    return [detector.predict(photo) for photo in PHOTOS]


def in_opencv(file, _):
    network = cv2.dnn.readNetFromONNX(str(file))
    return lambda photo: (network.setInput(photo), network.forward(["score", "heatmap"]))[1]


def in_openvino(file, monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino_telemetry", None)  # Without it, OpenVINO reports nothing.
    import openvino

    network = openvino.Core().compile_model(
        file, "CPU", {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    )
    return lambda photo: network(photo).to_tuple()


@pytest.mark.parametrize("runtime", [in_opencv, in_openvino])
def test_the_portable_file_gives_the_verdicts_of_predict(exported, expected, runtime, monkeypatch):
    facts, run = json.loads(exported.with_suffix(".json").read_bytes()), runtime(exported, monkeypatch)
    size, same, gaps = (facts["width"], facts["height"]), [], []
    for photo, found in zip(PHOTOS, expected, strict=True):
        resized = np.array(Image.fromarray(photo).resize(size, Image.Resampling.BILINEAR), np.float32)
        score, heatmap = run(resized.transpose(2, 0, 1)[None].copy())
        same.append((score.item() > facts["threshold"]) == found.defective)
        gaps.append(np.abs(cv2.resize(found.heatmap, size) - heatmap).mean())
    assert np.mean(same) >= 0.97 and np.median(gaps) < 0.04


def test_it_is_in_floats_and_in_operators_that_tensorrt_lists(exported):
    graph = onnx.load(exported).graph
    assert {node.op_type for node in graph.node} <= set(TENSORRT.split())
    assert {each.data_type for each in graph.initializer} == {onnx.TensorProto.FLOAT, onnx.TensorProto.INT64}


def test_the_graph_for_cuda_has_no_integer_product_and_the_same_verdicts(model, expected):
    content = (model / "disc.onnx").read_bytes()
    floats = model_file.in_floats(content)
    for operator in (b'"\x15DynamicQuantizeLinear', b'"\rMatMulInteger'):
        assert operator in content and operator not in floats
    session = open_session(floats)
    verdicts = [session.run(["defective"], {"photo": photo})[0] for photo in PHOTOS]
    assert np.mean(np.equal(verdicts, [found.defective for found in expected])) >= 0.97


def test_no_file_holds_a_path_of_this_machine(model, exported):
    for file in (exported, model / "disc.onnx"):
        assert b".py" not in file.read_bytes()[:200_000] and sys.prefix.encode() not in file.read_bytes()


def test_an_export_replaces_no_model(model, out, cli):
    out.mkdir()
    (out / "disc.onnx").write_bytes((model / "disc.onnx").read_bytes())
    assert "in the way" in cli("export", model, "--format", "portable", "--out", out).stderr
    assert "model's folder" in cli("export", model, "--format", "portable", "--out", model).stderr
