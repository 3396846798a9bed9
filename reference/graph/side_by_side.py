"""Several models as one, side by side. They share no tensor, and no name of an axis."""

from collections.abc import Sequence

import onnx

from reference.graph.model import StoredModel


def prefix(place: int) -> str:
    """What every name begins with that belongs to the member at this place."""
    return f"member{place}_"


def side_by_side(members: Sequence[Sequence[StoredModel]]) -> list[StoredModel]:
    """The runs of the one model. Each member is the runs of a model, all at the same opset.

    A member that has fewer runs than another repeats its last.
    """
    first = members[0][0].model
    model = onnx.ModelProto(
        ir_version=first.ir_version,
        producer_name=first.producer_name,
        opset_import=first.opset_import,
    )
    for place, runs in enumerate(members):
        imports = runs[0].model.opset_import
        model.opset_import.extend([each for each in imports if each not in model.opset_import])
        model.graph.MergeFrom(_renamed(runs[0].model.graph, prefix(place)))
    return [
        StoredModel(
            model,
            {
                prefix(place) + name: array
                for place, runs in enumerate(members)
                for name, array in runs[min(number, len(runs) - 1)].feeds.items()
            },
        )
        for number in range(max(map(len, members)))
    ]


def _renamed(original: onnx.GraphProto, start: str) -> onnx.GraphProto:
    graph = onnx.GraphProto()
    graph.CopyFrom(original)
    for tensor in graph.initializer:
        tensor.name = start + tensor.name
    for node in graph.node:
        node.name = start + node.name
        for names in (node.input, node.output):
            names[:] = [name and start + name for name in names]
    for value in (*graph.input, *graph.output):
        value.name = start + value.name
        # A runtime may take axes of the same name to have the same length.
        for axis in value.type.tensor_type.shape.dim:
            if axis.dim_param:
                axis.dim_param = start + axis.dim_param
    return graph
