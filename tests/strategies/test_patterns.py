"""The patterns, their near misses, and the steering among them."""

from collections import Counter
from functools import cache

import numpy as np
import onnx
import pytest

from harness.api import judge
from reference import evaluate, from_model, to_model
from reference.case import OPSETS, fingerprint
from reference.cells import cells, usual_cell
from reference.graph.structure import graph_of
from reference.graph.subject import case_of
from strategies.choices import Seeded
from strategies.graphs.traits import of_graph
from strategies.patterns import PATTERNS, drawing
from strategies.patterns.steering import PatternSteering
from tests.backends import independent
from tests.support import fuzz


@cache
def drawn(name):
    pattern, choices = PATTERNS[name], Seeded(1)
    ops = (choices.pick(pattern.ops) for _ in range(12))
    return [drawing.draw_pattern(pattern, latest_cell(op), choices) for op in ops]


def latest_cell(op):
    return usual_cell(op, cells(op, OPSETS[-1:]))


@pytest.mark.parametrize("name", PATTERNS)
def test_a_pattern_gives_valid_models_on_which_a_correct_backend_passes(name):
    cases = list(filter(None, drawn(name)))
    assert len(cases) >= 8
    for case in cases:
        model, feeds = to_model(case)
        onnx.checker.check_model(model)
        actual = independent.run(model, feeds)
        assert judge(case, actual) == judge(from_model(model, feeds), actual)
        assert judge(case, actual) == (
            "pass" if evaluate(case).kind == "defined" else "unspecified"
        )


def test_graphs_are_wired_and_nested_in_every_way():
    graphs = [graph_of(case) for name in PATTERNS for case in drawn(name) if case]
    seen = Counter(trait for graph in graphs for trait in of_graph(graph).present())
    wanted = ["an inner tensor as an output", "a node inside an If", "a node inside a function"]
    assert min(seen[each] for each in wanted) >= 10, seen


@pytest.mark.parametrize("edit", drawing._NEAR_MISSES, ids=lambda each: each.__name__)
def test_each_near_miss_often_gives_another_defined_graph(edit):
    pattern, choices = PATTERNS["spelled out rms normalization"], Seeded(1)
    changed = 0
    for _ in range(10):
        graph = drawing._sketched(pattern, usual_cell("Div"), choices)
        with np.errstate(all="ignore"):
            other = drawing._edited(graph, edit, choices)
        changed += bool(other) and fingerprint(case_of(other)) != fingerprint(case_of(graph))
    assert changed >= 5


def test_steering_prefers_a_pattern_that_fires_and_forgets_none():
    steering, rng, counts = PatternSteering(cells("Relu")), np.random.default_rng(1), Counter()
    for _ in range(1500):
        pattern, cell = steering.plan(rng)
        counts[pattern.name] += 1
        steering.observe(pattern, cell, passes=True, is_unchanged=pattern.name != "clips in a row")
    (first, most), (_, second) = counts.most_common(2)
    assert first == "clips in a row" and most > 2 * second
    assert counts.keys() == {each.name for each in PATTERNS.values() if "Relu" in each.ops}


def test_a_run_says_which_patterns_onnx_runtime_rewrote(tmp_path):
    pytest.importorskip("onnxruntime")
    selected = ("--op", "Erf", "--graphs", "--type", "float32")
    ran = fuzz(tmp_path / "on", "ort-cpu", *selected, "--shrink-time", 0.2, "-v", cases=1200)
    fired, graphs = ran.record.tally.patterns["spelled out gelu"]
    assert 0 < fired < graphs and "graphs from patterns" in ran.text
    assert "spelled out gelu" in (ran.out / "index.html").read_text()
    off = fuzz(tmp_path / "off", "ort-cpu", *selected, "--optimization", "none", cases=100)
    assert not off.record.tally.patterns
