"""A tile of a node computes just its block of the node's outputs."""

from itertools import islice

import numpy as np
import pytest

from harness.run.audit import tiles
from reference import evaluate
from reference.cells import usual_cell
from reference.compare import wrong_elements
from reference.registry import COVERED
from strategies import matrix

CUT = """Add Where Cast Softmax LayerNormalization ReduceMean QuantizeLinear Gather MatMul Gemm Conv
ConvTranspose MaxPool BatchNormalization GridSample Resize LRN"""


@pytest.mark.parametrize("op", COVERED)
def test_the_tiles_of_a_right_result_are_right(op, monkeypatch):
    cut = 0
    for case, *_ in islice(matrix.ordinary_batches(usual_cell(op)), 24 if op in CUT.split() else 6):
        if (answer := evaluate(case)).kind != "defined":
            continue
        monkeypatch.setattr(tiles, "_TILE", max(tiles._cost(case, answer.outputs), 1) / 8)
        for tile in tiles.tiles_of(case, answer.outputs, 4)[0]:
            wrong = wrong_elements(evaluate(tile.case), tile.outputs, exact=False)
            assert wrong is not None and not any(map(np.any, wrong)), case
            cut += tile.case is not case
    assert cut or op not in CUT.split()
