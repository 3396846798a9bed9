"""Graphs for tests, written in ONNX's text format."""

import numpy as np
from onnx import helper, numpy_helper, parser

from reference import evaluate, from_model


def model_of(body, feeds, outputs="y", opset=19, **constants):
    """The outputs' declared types are not read by the reference."""
    returned = ", ".join(f"float {name}" for name in outputs.split())
    header = f'<ir_version: 9, opset_import: ["" : {opset}]>'
    model = parser.parse_model(f"{header} g () => ({returned}) {{ {body} }}")
    for name, array in feeds.items():
        code = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, code, array.shape))
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


def case_of(body, x, outputs="y", opset=19, **constants):
    feeds = x if isinstance(x, dict) else {"x": x}
    return from_model(model_of(body, feeds, outputs, opset, **constants), feeds)


def outputs_of(*arguments, **keywords):
    return [each.tolist() for each in evaluate(case_of(*arguments, **keywords)).outputs]
