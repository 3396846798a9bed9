"""Working out what can be known of a model before it runs: shapes, and small tensors."""

import contextlib
import math
from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence

import numpy as np
import onnx
from onnx import numpy_helper, shape_inference
from onnx.reference import ReferenceEvaluator

from harness.run.audit.loading import MOST_CONSTANT, ONNX_ERRORS, constants_of, subgraphs
from reference.dtypes import Array, identical
from reference.graph.parsing import opset_of
from reference.registry import COVERED, DEFAULT_OPERATORS
from reference.schema import ONNX_DOMAINS

# Everything is computed several times, with symbolic axes of up to these lengths. A tensor that
# comes out the same every time, such as the static part of a shape, is known.
_STAND_INS = (1, 2, 8, 64, 64, *[4096] * 11)
# These make an output of any size from tiny inputs, so they wait until its shape is inferred.
_GROWING = {
    *("ConstantOfShape", "Expand", "Tile", "Range", "OneHot", "Resize", "Upsample"),
    *("AffineGrid", "Col2Im", "ConvTranspose", "MaxUnpool", "DFT", "STFT", "MelWeightMatrix"),
    *("BlackmanWindow", "HammingWindow", "HannWindow", "CenterCropPad", "Conv"),
    *("Sum", "Mean", "Max", "Min", "Where", "Einsum", "MaxPool", "AveragePool", "LpPool"),
}
# Each round goes through the whole model. What is then still unknown counts as an assumption.
_MOST_ROUNDS = 200
_FOLDED = " (folded by onnx-parity)"
_UNPREDICTABLE = ("Random", "Bernoulli", "Multinomial", "Dropout")

Shape = tuple[int | None, ...]
# A tensor under each stand-in, or once if it depends on none.
Variants = Sequence[Array]


def shape_of(value: onnx.ValueInfoProto) -> Shape | None:
    """Some exporters write -1 for an axis that is free."""
    tensor = value.type.tensor_type
    lengths = (d.dim_value if d.HasField("dim_value") else -1 for d in tensor.shape.dim)
    return tuple(n if n >= 0 else None for n in lengths) if tensor.HasField("shape") else None


def fold(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with shapes inferred, and initializers for the tensors that are known."""
    for _ in range(_MOST_ROUNDS):
        with contextlib.suppress(*ONNX_ERRORS):
            model = shape_inference.infer_shapes(model, data_prop=True)
        if not _fold(model.graph, opset_of(model.opset_import), {}, {}):
            break
    return model


def _fold(
    graph: onnx.GraphProto,
    opset: int,
    outer: MutableMapping[str, Variants],
    outer_shapes: MutableMapping[str, Shape | None],
) -> bool:
    """Returns whether anything changed."""
    known = ChainMap[str, Variants]({name: [x] for name, x in constants_of(graph).items()}, outer)
    values = (*graph.input, *graph.value_info, *graph.output)
    shapes = ChainMap({each.name: shape_of(each) for each in values}, outer_shapes)
    outputs, folded, has_changed = {each.name for each in graph.output}, [], False
    for number, node in enumerate(graph.node):
        inner = [_fold(each, opset, known, shapes) for _, each in subgraphs(node)]
        has_changed |= any(inner)
        may_fold = not inner and _may_fold(node, shapes)
        results = _evaluate(node, opset, known, shapes) if may_fold else {}
        known |= results
        is_known = all(identical(x, each[0]) for each in results.values() for x in each)
        if results and is_known and outputs.isdisjoint(results):
            graph.initializer.extend(numpy_helper.from_array(x[0], n) for n, x in results.items())
            folded.append(number)
    for number in reversed(folded):
        if (node := graph.node[number]).op_type in COVERED:
            # It is still to be audited, though nothing reads it any more.
            node.output[:] = [name and name + _FOLDED for name in node.output]
        else:
            del graph.node[number]
    return has_changed or bool(folded)


def _may_fold(node: onnx.NodeProto, shapes: Mapping[str, Shape | None]) -> bool:
    """Runtimes treat Constants apart, and onnx.reference has faults in the default operators."""
    op = node.op_type
    if any(name.endswith(_FOLDED) for name in node.output):
        return False
    if node.domain not in ONNX_DOMAINS or op.startswith(_UNPREDICTABLE):
        return False
    for shape in map(shapes.get, node.output):
        if shape is not None and math.prod(n or 1 for n in shape) > MOST_CONSTANT:
            return False
        if op in _GROWING and (shape is None or None in shape):
            return False
    return op not in ("Constant", *DEFAULT_OPERATORS)


def _stand_ins(name: str, shape: Shape) -> Variants:
    """Each free axis gets lengths of its own, or the difference of two would seem known."""
    rng = np.random.default_rng(list(name.encode()))
    lengths = (
        [int(rng.integers(1, most + 1)) if n is None else n for n in shape]
        for most in _STAND_INS[: None if None in shape else 1]
    )
    return [np.broadcast_to(np.False_, each) for each in lengths]


def _evaluate(
    node: onnx.NodeProto,
    opset: int,
    known: Mapping[str, Variants],
    shapes: Mapping[str, Shape | None],
) -> dict[str, Variants]:
    """The node's outputs, or nothing if they are left to run time."""
    inputs = {name: known[name] for name in node.input if name in known}
    try:
        if node.op_type in ("Shape", "Size") and (shape := shapes.get(node.input[0])) is not None:
            inputs = {node.input[0]: _stand_ins(node.input[0], shape)}
        if inputs.keys() != set(filter(None, node.input)):
            return {}
        evaluator = ReferenceEvaluator(node, opsets={"": opset})
        with np.errstate(all="ignore"):
            count = max(map(len, inputs.values()), default=1)
            fed = ({name: x[at % len(x)] for name, x in inputs.items()} for at in range(count))
            runs = [evaluator.run(None, each) for each in fed]
        results = zip(node.output, zip(*runs, strict=True), strict=False)
        found = {name: list(map(np.asarray, each)) for name, each in results if name}
    except Exception:  # A node that cannot be evaluated is left to run time, like any other.
        return {}
    is_small = all(x.size <= MOST_CONSTANT and x.dtype != object for v in found.values() for x in v)
    return dict(found) if is_small else {}
