"""Small whole models for `audit`."""

import numpy as np
import onnx
from onnx import numpy_helper, parser

from tests.support import parity

HEAD = '<ir_version: 10, opset_import: ["" : 19, "local" : 1, "vendor" : 1]>'
WIDTH = 24
BLOCK = """
    [norm#] n# = LayerNormalization<epsilon = 0.001>(@, gain, shift)
    [query#] q# = MatMul(n#, wq#)
    [keys#] k# = Transpose<perm = [0, 2, 1]>(n#)
    [scores#] s# = MatMul(q#, k#)
    [scaled#] d# = Div(s#, root)
    [weights#] p# = Softmax(d#)
    [mixed#] m# = MatMul(p#, n#)
    [residual#] r# = Add(m#, @)
    [inner#] u# = Mul(r#, gain)
    [curve#] e# = Erf(u#)
    [gate#] g# = Sigmoid(e#)
    [block#] x# = Sub(r#, g#)
"""
HEADER = """
    [embed] x0 = Gather(table, ids)
"""
FOOTER = """
    [padded] padded = Pad<mode = "reflect">(@, pads)
    [filter] c = Conv<pads = [1, 1]>(padded, taps)
    [pooled] y = ReduceMean<keepdims = 0>(c, last)
"""


def saved(folder, text, head=HEAD, **weights):
    model = parser.parse_model(f"{head} {text}")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()
    )
    onnx.save(model, folder / "m.onnx")
    return folder / "m.onnx"


def transformer(folder, blocks=2, middle="", dtype=np.float32, **more):
    """`middle` has nodes that make `z` of `x1`, after the first block."""
    rng, nodes, last = np.random.default_rng(0), HEADER, "x0"
    shapes = {"table": (50, WIDTH), "gain": (WIDTH,), "shift": (WIDTH,), "taps": (3, 8, 3)}
    for number in range(1, blocks + 1):
        nodes += BLOCK.replace("#", str(number)).replace("@", last)
        shapes[f"wq{number}"], last = (WIDTH, WIDTH), f"x{number}"
        if number == 1 and middle:
            nodes, last = nodes + middle, "z"
    weights = {name: rng.normal(0, 0.5, shape).astype(dtype) for name, shape in shapes.items()}
    settings = {"root": dtype(5), "pads": [0, 0, 2, 0, 0, 1], "last": [-1]}
    kind = {np.float32: "float", np.float16: "float16"}[dtype]
    text = f"g (int64[batch, 8] ids) => ({kind}[?, ?] y) {{ {nodes} {FOOTER.replace('@', last)} }}"
    return saved(folder, text, **weights, **settings, **more)


def audit(path, target, *flags):
    flags = ("--target", target, "--shrink-time", 1, *flags)
    return parity(path.parent / "out", "audit", path, *flags)


def fates(ran):
    """Each node's status, by its name. Inlining adds a number to the names in a function."""
    return {node.name.partition("__")[0]: node.status for node in ran.record.runs[0].nodes}


def blamed(ran):
    return {name for name, status in fates(ran).items() if status in ("wrong", "imprecise")}
