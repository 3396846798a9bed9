"""Who is blamed for a failing chain, and how small it gets."""

import sys
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest

from harness.events import Found
from harness.run.search import Budget, Search
from harness.target.worker.runtime import Fallback
from harness.triage.known import KnownCauses
from harness.verdict.result import Batch, Setup
from reference import Case
from reference.case import Branch, Call
from reference.cells import Cell
from reference.graph import subject
from reports.record import identity
from reports.record.baseline import Baseline
from reports.record.cause import Cause
from reports.record.symptom import Symptom
from reports.render.titles import title
from strategies import matrix
from tests.backends import rewriting
from tests.graphs import case_of
from tests.simulated import Dies, DoesNotLoad, runner_of
from tests.support import BACKENDS, execute, fuzz, parity, save_case

BOX = np.arange(1, 25, dtype=np.float32).reshape(2, 3, 4)
BOUNDS = {"one": [1], "end": [9], "last": [2], "p": [0, 0, 1, 0, 0, 1], "twice": [1, 1, 2]}
XOR = {"op": ["BitwiseXor"], "opset": ["18"], "type": ["int32"], "graphs": True}


@pytest.fixture
def start():
    """Makes a runner whose backend is called in this process, and a list for its findings."""

    def started(backend, unoptimised=None, elsewhere=(), **fields):
        def run(model, feeds, call):
            if call.request.op in elsewhere:
                raise Fallback
            try:
                return (backend if call.request.optimise else unoptimised)(model, feeds)
            except ValueError as error:
                raise DoesNotLoad(error) from error

        groups, findings = {}, []

        def emit(event):
            if isinstance(event, Found):
                identity.add(groups, event.finding)
                findings[:] = map(identity.merged, groups.values())

        description = {"optimization": "all" if unoptimised else "", **fields}
        return runner_of(run, emit, description, shrink_time=100, **XOR), findings

    return started


def ops_of(finding):
    return [node.op_type for node in finding.stored.model.graph.node]


def graph(body, outputs="y"):
    return [case_of(body, BOX, outputs, **BOUNDS)]


SLICES = "b = Slice(a, one, end, last) c = Slice(b, one, end, last)"


def test_a_wrong_rewrite_is_one_tiny_finding_whatever_the_subject(start):
    running, findings = start(rewriting.merges_slices)
    running.run(graph(f"a = Pad(x, p) {SLICES} y = Transpose(c)"))
    running.run(graph(f"a = Cast<to = 6>(x) {SLICES} y = BitwiseXor(c, c)", "y c"))
    (finding,) = findings
    assert ops_of(finding) == ["Slice", "Slice"] and finding.case.tensor(0).size <= 2
    assert list(finding.causes[0].needs) == ["a neighbouring Slice"]


def test_a_wrongly_inferred_shape_is_one_finding_whatever_reads_it(start):
    def infers_too_few_axes_for_tile(model, feeds):
        tiled = {node.output[0] for node in model.graph.node if node.op_type == "Tile"}
        readers = {node.op_type for node in model.graph.node if tiled.intersection(node.input)}
        if readers - {"Shape"}:
            raise ValueError(f"{min(readers)} needs another rank")
        outputs = rewriting.correct(model, feeds)
        return [each[1:] for each in outputs] if readers else outputs

    running, findings = start(infers_too_few_axes_for_tile)
    for reader in ("Pad(a, p)", "Concat<axis = 0>(a, a)", "Transpose(a)"):
        running.run(graph(f"a = Tile(x, twice) y = {reader}"))
    assert list(map(ops_of, findings)) == [["Tile", "Shape"]]


def test_a_rewrite_that_gives_a_wrong_shape_gets_no_second_finding_with_a_shape(start):
    def skips_a_tile_between_two_nodes(model, feeds):
        nodes = (model := deepcopy(model)).graph.node
        for node in nodes[1:-1]:
            if node.op_type == "Tile" and nodes[0].op_type == "Pad":
                node.op_type, node.input[:] = "Identity", node.input[:1]
        return rewriting.correct(model, feeds)

    running, findings = start(skips_a_tile_between_two_nodes)
    running.run(graph("a = Pad(x, p) b = Tile(a, twice) y = Neg(b)"))
    assert list(map(ops_of, findings)) == [["Pad", "Tile", "Neg"]]


def test_a_rewrite_of_any_quantized_activation_is_one_finding(start):
    def fuses(model, feeds):
        ops = {node.op_type for node in model.graph.node}
        if "DequantizeLinear" in ops and ops & {"Sigmoid", "LeakyRelu", "Softsign"}:
            raise ValueError("the scale must be a scalar")
        return rewriting.correct(model, feeds)

    running, findings = start(fuses, rewriting.correct)
    for op in ("LeakyRelu", "Softsign"):
        body = f"a = DequantizeLinear(x, scale) y = {op}(a)"
        running.run([case_of(body, BOX.astype(np.int8), "y", scale=np.float32(0.5))])
    assert list(map(ops_of, findings)) == [["DequantizeLinear", "Sigmoid"]]


def test_a_known_fault_of_a_node_does_not_hide_a_wrong_rewrite(start):
    wide = Cause("Slice", "mismatch", Symptom.parse("returns the wrong shape"), {}, {})
    known = KnownCauses(Baseline())
    known.add(wide)
    running, _ = start(rewriting.merges_slices)
    (result,) = running.run(graph(f"a = Identity(x) {SLICES}", "c"))
    assert result.has_failure_of(wide) and known.match(result) is None


def test_a_fault_of_one_node_is_that_nodes_finding(start):
    running, findings = start(rewriting.wrong_tile)
    running.run(graph("a = Pad(x, p) y = Tile(a, twice)"))
    running.run(graph("a = Tile(x, twice) y = Slice(a, one, end)"))
    running.run([Case("Tile", 19, (BOX, np.array([1, 2, 1])))])
    assert list(map(ops_of, findings)) == [["Tile"]]


def test_a_graph_is_skipped_if_one_of_its_nodes_would_crash_again(start):
    def crashes(model, feeds):
        if any(node.op_type == "Tile" for node in model.graph.node):
            raise Dies
        return rewriting.correct(model, feeds)

    running, findings = start(crashes)
    results = [running.run(graph("a = Pad(x, p) y = Tile(a, twice)")) for _ in range(12)]
    assert list(map(ops_of, findings)) == [["Tile"]]
    assert results[0][0].is_judged and not results[-1][0].is_judged


@pytest.mark.parametrize("node", ["Tile(a, twice)", "Cast<to = 6>(a)"])
def test_a_neighbour_that_is_missing_is_a_gap(start, node):
    running, findings = start(rewriting.poor_neighbours)
    (result,) = running.run(graph(f"a = Pad(x, p) y = {node}"))
    assert result.is_gap and not findings


def test_a_wrong_neighbour_is_shrunk_and_reported_alone(start):
    running, findings = start(rewriting.poor_neighbours)
    running.run(graph("a = Pad(x, p) y = MaxPool<kernel_shape = [2], ceil_mode = 1>(a)"))
    (finding,) = findings
    assert ops_of(finding) == [finding.op] == ["MaxPool"] and finding.case.tensor(0).size <= 2


@pytest.mark.parametrize(
    ("alone", "op"), [("wrong", "MaxPool"), ("right", "Pad"), ("error", "Pad")]
)
def test_a_templates_graph_is_its_pools_fault_only_if_that_is_wrong_alone(start, alone, op):
    def backend(model, feeds):
        ops = {node.op_type for node in model.graph.node}
        if "Pad" not in ops and alone == "error":
            raise ValueError("there is no Pad")
        is_wrong = "MaxPool" in ops and ("Pad" in ops or alone == "wrong")
        return [-each if is_wrong else each for each in rewriting.correct(model, feeds)]

    basic = (each for each, *_ in matrix.batches(Cell("Pad", 19, "float32", "edge")))
    case = next(c for c in basic if c.graph and c.graph.nodes[-1].op == "MaxPool")
    running, findings = start(backend)
    running.run([case])
    assert {each.op for each in findings} == {op}


def test_a_fault_of_a_node_on_another_device_is_one_finding_of_the_graph(start):
    running, findings = start(rewriting.wrong_tile, elsewhere=["Tile"])
    (result,) = running.run(graph("a = Pad(x, p) y = Tile(a, twice)"))
    running.run(graph("a = Slice(x, one, end, last) y = Tile(a, twice)"))
    assert result.is_wrong and list(map(ops_of, findings)) == [["Neg", "Tile"]]
    assert title(findings[0].causes).startswith("Tile falls back and returns wrong values")
    assert "beside Neg" in title(findings[0].causes)


def test_a_rewrite_that_is_wrong_for_any_operator_is_one_finding(start):
    def drops_the_last_cast(model, feeds):
        outputs, nodes = rewriting.correct(model, feeds), model.graph.node
        is_rewritten = len(nodes) > 2 and nodes[0].op_type == nodes[-1].op_type == "Cast"
        return [each.astype(np.float64) for each in outputs] if is_rewritten else outputs

    running, findings = start(drops_the_last_cast)
    for node in ("Pad(a, p)", "Softmax(a)", "Max(a, a)"):
        running.run(graph(f"a = Cast<to = 11>(x) b = {node} y = Cast<to = 1>(b)"))
    assert list(map(ops_of, findings)) == [["Cast", "Neg", "Cast"]]


def test_a_rewrite_that_is_wrong_here_and_fails_there_is_one_finding(start):
    def optimised(model, feeds):
        slices = [node for node in model.graph.node if node.op_type == "Slice"]
        if slices[1:] and feeds["x"].dtype.kind == "i":
            raise ValueError("the fused node does not load")
        return rewriting.merges_slices(model, feeds)

    running, findings = start(optimised, rewriting.correct)
    for x in (BOX, BOX.astype(np.int32)):
        running.run([case_of(SLICES.replace("(a", "(x"), x, "c", **BOUNDS)])
    (finding,) = findings
    assert {each.verdict for each in finding.causes} == {"mismatch", "refused"}


def test_a_rewrite_of_more_nodes_is_not_taken_for_one_of_fewer(start):
    def two_rewrites(model, feeds):
        ops = [node.op_type for node in model.graph.node]
        is_rewritten = ops in (["Div", "Mul"], ["Softmax", "Mul", "Sqrt", "Div"])
        outputs = rewriting.correct(model, feeds)
        return [each + 1 for each in outputs] if is_rewritten else outputs

    running, findings = start(two_rewrites, rewriting.correct)
    running.run(graph("a = Div(x, x) y = Mul(a, x)"))
    running.run(graph("b = Softmax(x) c = Mul(b, x) d = Sqrt(c) y = Div(d, x)"))
    assert sorted(len(ops_of(each)) for each in findings) == [2, 4]


def nested(block):
    own = graph(f"a = Pad(x, p) {SLICES}", "c")[0].graph
    nodes = tuple(replace(node, block=block) for node in own.nodes)
    return [subject.case_of(replace(own, nodes=nodes))]


@pytest.mark.parametrize("block", [Branch(0, False, is_fed=True), Call(0, "default")])
def test_a_block_stays_only_if_the_failure_needs_it(start, block):
    def wrong_in_a_block(model, feeds):
        is_nested = model.functions or model.graph.node[-1].op_type == "If"
        return [each + 1 if is_nested else each for each in rewriting.correct(model, feeds)]

    for backend, blocks in ((rewriting.merges_slices, [None, None]), (wrong_in_a_block, [block])):
        running, findings = start(backend)
        running.run(nested(block))
        (finding,) = findings
        assert [type(node.block) for node in finding.case.graph.nodes] == list(map(type, blocks))


def test_a_target_without_if_has_a_gap(start):
    def flat_only(model, feeds):
        if any(node.op_type == "If" for node in model.graph.node):
            raise ValueError("bad model")
        return rewriting.correct(model, feeds)

    running, findings = start(flat_only)
    (result,) = running.run(nested(Branch(0, True, is_fed=False)))
    assert result.is_gap and not findings


def test_a_node_on_another_device_does_not_excuse_a_wrong_rewrite(start):
    running, findings = start(rewriting.merges_slices, elsewhere=["Tile"])
    running.run(graph(f"d = Pad(x, p) a = Tile(d, twice) {SLICES}", "c"))
    assert list(map(ops_of, findings)) == [["Slice", "Slice"]]
    assert "falls back" not in title(findings[0].causes)


def test_a_graph_with_a_node_that_the_target_lacks_is_a_gap_after_a_past_too(start):
    def backend(model, feeds):
        if any(node.op_type == "Tile" for node in model.graph.node):
            raise ValueError("no such operator")
        return rewriting.correct(model, feeds)

    running, findings = start(backend)
    past = tuple(Batch(graph("y = Pad(x, p)")).runs)
    (result,) = running.run(graph("a = Pad(x, p) y = Tile(a, twice)"), Setup(past=past))
    assert result.is_gap and not findings


def test_a_fallback_shows_which_settings_a_refusal_to_load_needs(start):
    def backend(model, feeds):
        if "axes" in feeds and feeds["axes"].dtype == np.int32:
            raise ValueError("axes must be int64")
        raise Fallback

    running, findings = start(backend)
    running.run([Case("Pad", 19, (BOX, np.array([1, 1]), None, np.array([0], np.int32)))])
    assert [each.causes[0].where["axes type"] for each in findings] == [("int32",)]
    assert title(findings[0].causes) == "Pad refuses a valid case with fed int32 axes"


def test_an_optimiser_must_not_make_a_node_without_a_kernel(start):
    def optimised(model, feeds):
        if len(model.graph.node) > 1:
            raise NotImplementedError
        return rewriting.correct(model, feeds)

    running, findings = start(optimised, rewriting.correct)
    running.run(graph("a = Transpose(x) y = Cast<to = 6>(a)"))
    assert [(each.verdict, each.needs_optimiser) for each in findings] == [("refused", True)]


@pytest.mark.parametrize(("always_rewrites", "claim"), [(False, False), (True, None)])
def test_a_fault_stays_with_optimisation_off_only_if_off_is_off(start, always_rewrites, claim):
    def refusing(model, feeds):
        if len(model.graph.node) > 1:
            raise ValueError("no")
        return rewriting.correct(model, feeds)

    running, findings = start(refusing, refusing, always_rewrites=always_rewrites)
    running.run(graph("a = Transpose(x) y = Cast<to = 6>(a)"))
    assert [each.needs_optimiser for each in findings] == [claim]


def test_a_search_finds_a_fault_that_needs_one_tensor_twice(start):
    running, findings = start(rewriting.xor_with_itself)
    search = Search(running, [1])
    for _ in range(40):
        if not findings:
            search.run(Budget(cases=100))
    (finding,) = findings
    assert ops_of(finding) == ["BitwiseXor"] and finding.case.tensor(0).ravel().tolist() == [1]
    assert list(finding.causes[0].needs) == ["a tensor used twice"]


def in_a_file(name):
    return f"{BACKENDS / 'rewriting.py'}:{name}"


@pytest.mark.slow
def test_a_wrong_rewrite_is_found_and_reproduced(tmp_path):
    target, selected = in_a_file("merges_slices"), ("--op", "Slice", "--graphs")
    ran = fuzz(tmp_path / "out", target, *selected)
    assert ran.status == 1 and len(ran.verdicts) <= 3, ran.text
    script = execute([sys.executable, ran.out / ran.record.findings[0].path / "repro.py"], tmp_path)
    assert script.status == 1, script.text
    again = parity(tmp_path / "again", "replay", ran.out, "--target", in_a_file("correct"))
    assert again.status == 0 and ": fixed" in again.text


@pytest.mark.slow
def test_the_reproducer_of_a_graph_keeps_a_tolerance(tmp_path):
    feeds = {"x": BOX[None] * 7, "g": np.array([[[[0.1, 0.3], [-0.4, 0.2]]]], np.float32)}
    body = "a = Transpose<perm = [0, 3, 1, 2]>(x) t = GridSample(a, g) y = Transpose(t)"
    folder = save_case(tmp_path / "case", case_of(body, feeds))
    ran = parity(tmp_path / "out", "replay", folder, "--target", in_a_file("mirrors_outputs"))
    script = ran.out / ran.record.findings[0].path / "repro.py"
    assert "FAIL: expected" in execute([sys.executable, script], tmp_path).text
    script.write_text(script.read_text().replace("mirrors_outputs", "rounds_up"))
    assert "PASS" in execute([sys.executable, script], tmp_path).text
