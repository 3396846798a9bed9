"""The script of a bug report fails on what the target returned, and passes on a right result."""

import runpy
import sys
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

from reference import Case, evaluate, from_model
from reference.cells import cells, usual_cell
from reference.compare import wrong_elements
from reference.registry import COVERED
from reports.render.exports import of_finding
from reports.render.short_repro import short_repro
from strategies import matrix
from strategies.patterns import drawing
from tests.reports.findings import NASTY, finding, target

OWN = target("own.py:run", "user")


def passes(made, outputs, monkeypatch):
    """Its target must get the very case of the finding."""

    def run(model, feeds):
        assert as_text(evaluate(from_model(model, feeds)).outputs) == as_text(made.answer.outputs)
        assert as_text(feeds.values()) == as_text(made.stored.feeds.values())
        if isinstance(outputs, Exception):
            raise outputs
        return list(outputs)

    monkeypatch.setattr(runpy, "run_path", lambda _: {"run": run})
    monkeypatch.setattr("sys.path", [*sys.path])
    monkeypatch.setattr("ctypes.CDLL", lambda _: type("C", (), {"mallopt": max}))
    try:
        exec(short_repro(made), {})
    except SystemExit as leaving:
        return not leaving.code
    except (AssertionError, RuntimeError):
        return False
    return True


def as_text(arrays):
    """A literal NaN has no payload, so bits cannot be compared."""
    return str([(each.dtype, each.shape, each.tolist()) for each in arrays])


def small_cases():
    for op in COVERED[::3]:
        yield from (each[0] for each in islice(matrix.batches(usual_cell(op)), 3))
    for op in ("Pad", "Cast"):
        for cell in cells(op, (25,))[::9]:
            yield next(matrix.batches(cell))[0]
    for op in ("Gather", "Clip"):
        yield from (each[0] for each in islice(drawing.batches(usual_cell(op)), 30))


def test_it_tells_right_from_wrong(monkeypatch):
    short = long = 0
    for case in small_cases():
        made, answer = finding(case, OWN), evaluate(case)
        masks = wrong_elements(answer, made.actual, exact=False) if answer.outputs else None
        if not any(map(np.any, masks or ())) or made.size + answer.output.size > 200:
            continue
        short, long = short + bool(short_repro(made)), long + (not short_repro(made))
        if short_repro(made):
            assert passes(made, answer.outputs, monkeypatch), short_repro(made)
            assert not passes(made, made.actual, monkeypatch), short_repro(made)
    assert short > 100 and long <= short // 20, (short, long)


def test_two_elements_take_fifteen_lines():
    case = Case("Pad", 19, (np.array([1, 2], np.float32), np.array([1, -1])), {"mode": "wrap"})
    script = of_finding(finding(case, target()))["issue.md"].decode().split("```python\n")[1]
    assert script.count("\n") <= 15 and "[1.0, 2.0]" in script and "base64" not in script


def test_hostile_text_stays_text(monkeypatch):
    made = finding(Case("Identity", 18, (np.array([NASTY, "b"], object),)), OWN)
    assert passes(made, made.answer.outputs, monkeypatch)


@pytest.mark.parametrize("verdict", ["refused", "accepted-invalid"])
def test_a_refusal(verdict, monkeypatch):
    shapes = (2, 2) if verdict == "refused" else (2, 3)
    case = Case("BitwiseXor", 18, tuple(np.ones(each, np.int8) for each in shapes))
    made = finding(case, OWN, verdict=verdict)
    assert passes(made, RuntimeError(), monkeypatch) == (verdict != "refused")
    assert passes(made, [np.zeros(2, np.int8)], monkeypatch) == (verdict == "refused")


def test_a_refusal_is_not_excused_by_intervals_that_allowances_widen(monkeypatch):
    inputs = ([[[[1], [2]]]], [[[[16]]]], [[[[99]]]], [[100]])
    case = Case("Attention", 23, tuple(np.array(each, np.float16) for each in inputs))
    made = replace(finding(case, OWN, verdict="refused"), actual=())
    assert made.answer.kind != "defined" and not passes(made, RuntimeError(), monkeypatch)
