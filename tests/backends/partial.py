"""Backends that are right but for one operator, or one pair of them."""

from faulty import correct


def without_bitwise_or(model, feeds):
    if any(node.op_type == "BitwiseOr" for node in model.graph.node):
        raise NotImplementedError("BitwiseOr")
    return correct(model, feeds)


def without_pad_13(model, feeds):
    if model.opset_import[0].version == 13 and model.graph.node[-1].op_type == "Pad":
        raise NotImplementedError("Pad-13")
    return correct(model, feeds)
