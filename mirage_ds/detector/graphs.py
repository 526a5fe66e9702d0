"""The model as ONNX: the int8 file that takes any photo, and the portable one in floats."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import quant_utils, quantize_dynamic
from onnxscript import optimizer
from torch import Tensor, nn
from torch.nn import functional

from mirage_ds.detector.backbone import Backbone
from mirage_ds.detector.framing import PATCH, Framing
from mirage_ds.detector.model_file import DETAILS, OUTPUTS, THRESHOLD
from mirage_ds.detector.network import Network, look
from mirage_ds.masks.backbones.dino import WIDTH

_OPSET, _PORTABLE_OPSET = 20, 18
_LARGEST = 2**22
_PLACEHOLDER = "mirage::Backbone"


class _Portable(nn.Module):
    def __init__(self, network: Network, framing: Framing, backbone: Backbone, threshold: float) -> None:
        super().__init__()
        self.network, self.framing, self.backbone, self.threshold = network, framing, backbone, threshold

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        view = look(self.network.confined(photo), self.framing, self.backbone)
        score, _, heatmap, _ = self.network(view, torch.tensor(self.threshold))
        return score, functional.interpolate(heatmap, self.framing.size, mode="bilinear")[0, 0]


class _Shipped(nn.Module):
    """The backbone is left as a placeholder, for the very graph that saw the training photos."""

    def __init__(self, network: Network, framing: Framing) -> None:
        super().__init__()
        self.network, self.framing = network, framing

    def forward(self, photo: Tensor, threshold: Tensor) -> tuple[Tensor, ...]:
        planes = photo.permute(2, 0, 1)[None]
        pixels = functional.interpolate(planes, self.framing.size, mode="bilinear", antialias=True).float()
        view = look(self.network.confined(pixels), self.framing, self._describe)
        score, unlike, heatmap, scores = self.network(view, threshold)
        heatmap = functional.interpolate(heatmap, photo.shape[:2], mode="bilinear")[0, 0]
        return score[0], unlike[0] | ~(score[0] <= threshold), unlike[0], heatmap, scores

    def _describe(self, tiles: Tensor) -> Tensor:
        shape = [len(tiles), 1, *self.framing.tile, 2 * WIDTH]
        return torch.onnx.ops.symbolic(_PLACEHOLDER, [tiles[:, None]], dtype=torch.float32, shape=shape)[:, 0]


def backbone_graph(backbone: Backbone) -> onnx.ModelProto:
    """In int8, for one tile."""
    tile = torch.zeros(1, 3, *(PATCH * length for length in backbone.grid))
    model = _exported(backbone, [tile], ["tile"], ["patches"])
    return _finished(_quantised(model, lambda scope: backbone.exact not in scope, per_channel=True))


def shipped_graph(network: Network, framing: Framing, backbone: onnx.ModelProto) -> onnx.ModelProto:
    """Its threshold is not set."""
    examples = [torch.zeros(50, 60, 3, dtype=torch.uint8), torch.tensor(0.0)]
    shapes = [{0: "height", 1: "width"}, None]
    model = _exported(
        _Shipped(network, framing),
        examples,
        ["photo", THRESHOLD],
        [*OUTPUTS, DETAILS],
        dynamic_shapes=shapes,
    )
    model = _quantised(model, lambda scope: ".bank.index" in scope, per_channel=False)
    (node,) = (node for node in model.graph.node if f"{node.domain}::{node.op_type}" == _PLACEHOLDER)
    model.opset_import.remove(next(each for each in model.opset_import if each.domain == node.domain))
    # Scan takes one tile at a time, so that the memory does not grow with their number.
    body = onnx.compose.add_prefix_graph(backbone.graph, "backbone/")
    node.CopyFrom(onnx.helper.make_node("Scan", node.input, node.output, body=body, num_scan_inputs=1))
    del model.graph.input[1:], model.graph.output[len(OUTPUTS) :]
    return _finished(model)


def portable_graph(network: Network, framing: Framing, threshold: float) -> onnx.ModelProto:
    backbone = Backbone(framing.tile)
    backbone.dino.spell_out_gelu()
    module, photo = _Portable(network.float(), framing, backbone, threshold), torch.zeros(1, 3, *framing.size)
    return _finished(
        _exported(module, [photo], ["photo"], ["score", "heatmap"], opset_version=_PORTABLE_OPSET)
    )


def _exported(
    module: nn.Module, examples: list[Tensor], inputs: list[str], outputs: list[str], **options: Any
) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(examples),
            input_names=inputs,
            output_names=outputs,
            dynamo=True,
            optimize=False,
            verbose=False,
            **{"opset_version": _OPSET, **options},
        )
    assert program
    # Only a weight that is folded into one constant can be quantised, and the default limits are too low.
    optimizer.optimize_ir(program.model, input_size_limit=_LARGEST, output_size_limit=_LARGEST)
    return program.model_proto


def _quantised(
    model: onnx.ModelProto, wanted: Callable[[str], bool], *, per_channel: bool
) -> onnx.ModelProto:
    """The products with weights, in the modules whose names are `wanted`.

    With 7 bits a weight, no sum overflows on a CPU that has only AVX2.
    """
    chosen = [
        node.name
        for node in model.graph.node
        if node.op_type == "MatMul" and wanted(_scopes(node.metadata_props))
    ]
    quant_utils.add_pre_process_metadata(model)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "model.onnx")
        options = {"per_channel": per_channel, "reduce_range": True, "nodes_to_quantize": chosen}
        quantize_dynamic(model, file, op_types_to_quantize=["MatMul"], **options)
        return onnx.load(file)


def _scopes(notes: Sequence[Any]) -> str:
    return next((note.value for note in notes if note.key == "pkg.torch.onnx.name_scopes"), "")


def _finished(model: onnx.ModelProto) -> onnx.ModelProto:
    """Without the exporter's notes, which hold paths of this machine."""
    graph = model.graph
    del graph.value_info[:]
    parts: list[Any] = [model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer]
    for part in parts:
        del part.metadata_props[:]
    model.producer_name, model.producer_version = "mirage-ds", ""
    return model
