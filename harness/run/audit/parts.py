"""Some of a model's nodes as a model of their own, fed with the tensors that they really had."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import onnx
from onnx import external_data_helper, helper, numpy_helper, shape_inference

from harness.run.audit.loading import ONNX_ERRORS
from harness.run.audit.steps import MEASURING, Step, Walk
from reference.dtypes import Array, onnx_code
from reference.graph.model import StoredModel

# A model holds at most 2 GB, so a larger weight is fed.
_MOST_INLINE_BYTES = 2**29
# A runtime reads small constants, such as shapes, before it has opened any external data.
_LEAST_EXTERNAL_BYTES = 2**12
_DATA_FILE = "part.data"


def is_held(walk: Walk, name: str, array: Array) -> bool:
    """Whether the tensor is an initializer in a node's own model."""
    return name in walk.constants and array.nbytes <= _MOST_INLINE_BYTES


def lone_model(walk: Walk, step: Step, values: Mapping[str, Array]) -> StoredModel:
    model, feeds = _with_nodes(walk, [step]), {}
    for name, array in values.items():
        if is_held(walk, name, array):
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        else:
            # With fixed lengths, a runtime would fold a Shape and never run its kernel.
            model.graph.input.append(_declared(name, array, is_free=step.op in MEASURING))
            feeds[name] = array
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in step.outputs)
    with contextlib.suppress(ValueError, *ONNX_ERRORS):
        model = shape_inference.infer_shapes(model)
    # The outputs' lengths stay open: a runtime must work them out, not read them off the model.
    del model.graph.value_info[:]
    for dim in (dim for each in model.graph.output for dim in each.type.tensor_type.shape.dim):
        dim.Clear()
    return StoredModel(model, feeds)


def part_model(
    walk: Walk, steps: Sequence[Step], outputs: Sequence[str], data: BinaryIO | None = None
) -> StoredModel:
    """Large weights go to the `data` file, if there is one. The model's own inputs keep their
    free axes, since a rewrite may depend on those."""
    model, feeds = _with_nodes(walk, steps), {}
    own = {each.name: each for each in walk.model.inputs}
    made = {name for step in steps for name in step.outputs}
    for name in dict.fromkeys(name for step in steps for name in step.inputs if name not in made):
        array = walk.value(name)
        if name in walk.constants:
            model.graph.initializer.append(_weight(name, array, data))
        else:
            model.graph.input.append(own.get(name) or _declared(name, array, is_free=False))
            feeds[name] = array
    model.graph.output.extend(_declared(name, walk.value(name), is_free=True) for name in outputs)
    return StoredModel(model, feeds)


def saved_part(
    walk: Walk, steps: Sequence[Step], outputs: Sequence[str]
) -> tuple[Path, Mapping[str, Array]]:
    """The part's file, in place of the last one, and its feeds."""
    path = walk.store.folder / "part.onnx"
    with path.with_name(_DATA_FILE).open("wb") as data:
        stored = part_model(walk, steps, outputs, data)
    path.write_bytes(stored.model.SerializeToString())
    return path, stored.feeds


def _with_nodes(walk: Walk, steps: Sequence[Step]) -> onnx.ModelProto:
    whole = walk.model.proto
    domains = {"", "ai.onnx", *(step.node.domain for step in steps)}
    has_bodies = whole.functions or any(a.HasField("g") for s in steps for a in s.node.attribute)
    # Before version 4, an initializer had to be an input too.
    model = onnx.ModelProto(ir_version=max(whole.ir_version, 4), functions=whole.functions)
    model.opset_import.extend(x for x in whole.opset_import if has_bodies or x.domain in domains)
    model.graph.name = steps[0].op
    model.graph.node.extend(step.node for step in steps)
    for step, node in zip(steps, model.graph.node, strict=True):
        node.name = f"{step.op}_{step.place}"
    return model


def _declared(name: str, array: Array, *, is_free: bool) -> onnx.ValueInfoProto:
    shape = [None] * array.ndim if is_free else array.shape
    return helper.make_tensor_value_info(name, onnx_code(array.dtype), shape)


def _weight(name: str, array: Array, data: BinaryIO | None) -> onnx.TensorProto:
    tensor = numpy_helper.from_array(array, name)
    if data is not None and len(raw := tensor.raw_data) >= _LEAST_EXTERNAL_BYTES:
        external_data_helper.set_external_data(tensor, _DATA_FILE, data.tell(), len(raw))
        data.write(raw + bytes(-len(raw) % _LEAST_EXTERNAL_BYTES))  # Runtimes map whole pages.
        tensor.ClearField("raw_data")
    return tensor
