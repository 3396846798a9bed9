"""Targets that are only wrong on a model with several nodes, or that count them."""

import os

import independent


def _count(model):
    return sum(node.op_type == "BitwiseXor" for node in model.graph.node)


def shares_a_buffer(model, feeds):
    """Three nodes at once run out of buffers."""
    outputs = independent.run(model, feeds)
    return [*outputs[:-1], ~outputs[-1]] if _count(model) > 2 else outputs


def dies_in_a_crowd(model, feeds):
    if _count(model) > 2:
        os.abort()
    return independent.run(model, feeds)
