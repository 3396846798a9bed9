"""Findings made to order, without a run."""

import ctypes
import faulthandler

import numpy as np
import pytest

from reference import evaluate, to_model
from reference.cells import cell_of
from reference.graph.model import StoredModel
from reference.traits import Weight
from reports.record.cause import Cause
from reports.record.finding import Finding, TargetInfo
from reports.record.run import Record, Run, Tally
from reports.record.symptom import WRONG_VALUES
from tests.support import BACKENDS

NASTY = "</pre></script><img src=x onerror=alert(1)> \"\"\" ''' */ ``` | ]]> &amp; \x1b[2J \n# é \\"


def target(name="ort-cpu", kind="ort", **fields):
    fields = {"provider": "CPUExecutionProvider", "location": name, **fields}
    return TargetInfo(name, kind, ("--target", name), **fields)


def finding(case, on, name="made-up", verdict="mismatch", **fields):
    """A finding whose actual output has its last element replaced."""
    actual = tuple(each.copy() for each in evaluate(case).outputs if each.size)
    for last in actual[-1:]:
        if last.dtype == object:
            last.reshape(-1)[-1] = "other"
        else:
            last.reshape(-1).view(np.uint8)[-1] ^= 1 if last.itemsize == 1 else 0x40
    cause = Cause(case.op, verdict, WRONG_VALUES, {name: Weight.NOTABLE}, {})
    cells = {str(cell_of(case)): 1}
    return Finding(name, on, (cause,), StoredModel(*to_model(case)), actual, cells=cells, **fields)


def record(*findings):
    tally = Tally()
    tally.verdicts.update({"pass": 2, "fallback": 1})
    tally.on_device["Pad"] = 2
    tally.cells.update({"Pad-opset18-int8-edge pass": 2, "Pad-opset18-int16-edge fallback": 1})
    targets = {each.target.label: each.target for each in findings}
    runs = (
        Run("fuzz", each, "2026-01-01T00:00:00+00:00", 1, True, tally=tally)
        for each in targets.values()
    )
    return Record(tuple(runs), findings)


def exit_of(script):
    """What a reproducer passes to sys.exit, or None."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(faulthandler, "enable", lambda: None)
        patch.setattr(faulthandler, "dump_traceback_later", lambda *args, **kwargs: None)
        patch.syspath_prepend(BACKENDS)
        try:
            exec(compile(script, "repro.py", "exec"), {"__name__": "__main__"})
        except SystemExit as leaving:
            return leaving.code
        finally:
            # The script has had malloc fill all memory, which would slow the tests after it.
            if hasattr(libc := ctypes.CDLL(None), "mallopt"):
                libc.mallopt(-6, 0)
