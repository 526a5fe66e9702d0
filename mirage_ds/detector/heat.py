"""From a tile's evidence to its heat and its score: the plain distance, corrected by the trained heads."""

from collections.abc import Mapping, Sequence

import numpy as np

from mirage_ds.detector.evidence import CHANNELS
from mirage_ds.detector.framing import CELLS, POINTS
from mirage_ds.detector.graph import Graph, Value

GAIN, OFFSET = 2.0, 2.5
"""A head learns what to add to GAIN * (surprise - OFFSET), the logit that it would give untrained."""
_TRUST = 1.5
"""Further weight on the surprise, in the trained model."""
_PARDON = 7.0
"""The most heat that the heads may take away. They cannot explain away a defect that is like no sample."""
_TOP_POINTS = 32

HeadWeights = Mapping[str, np.ndarray]
"""The state of a `head.Head`."""


def heat(graph: Graph, evidence: Value, cells: Value, heads: Sequence[HeadWeights]) -> Value:
    """1 x 1 x rows x columns of points."""
    surprise = graph.Slice(evidence, [0], [1], [1])
    plain = _enlarged(graph, graph.Mul(graph.Sub(surprise, OFFSET), GAIN + _TRUST), POINTS)
    if not heads:
        return plain
    learned = graph.Mean(*(correction(graph, evidence, cells, head) for head in heads))
    return graph.Add(plain, graph.Max(learned, -_PARDON))


def score(graph: Graph, heat: Value) -> Value:
    """The mean of the hottest points: half a patch's worth."""
    hottest, _ = graph.several(2, "TopK", graph.Reshape(heat, [-1]), [_TOP_POINTS])
    return graph.ReduceMean(hottest, keepdims=0)


def correction(graph: Graph, evidence: Value, cells: Value, head: HeadWeights) -> Value:
    """`Head.forward`, for the graph."""

    def layer(name: str, maps: Value, dilation: int = 1) -> Value:
        kernels = head[f"{name}.weight"]
        pads = [kernels.shape[-1] // 2 * dilation] * 4
        return graph.Conv(maps, kernels, head[f"{name}.bias"], pads=pads, dilations=[dilation] * 2)

    coarse = graph.Relu(layer("patches", graph.Slice(evidence, [2], [CHANNELS], [1])))
    coarse = graph.Add(coarse, layer("surprise", graph.Slice(evidence, [0], [2], [1])))
    for name in ("context.0", "context.1"):
        coarse = graph.Add(coarse, graph.Relu(layer(name, coarse)))
    fine = graph.Relu(graph.Add(_enlarged(graph, layer("narrow", coarse), CELLS), layer("cells", cells)))
    points = layer("logit", graph.Add(fine, graph.Relu(layer("outline", fine, 2))))
    return graph.DepthToSpace(points, blocksize=POINTS // CELLS, mode="CRD")


def _enlarged(graph: Graph, maps: Value, factor: int) -> Value:
    return graph.Resize(maps, "", [1.0, 1.0, factor, factor], mode="linear")
