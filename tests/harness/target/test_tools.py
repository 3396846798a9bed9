"""Reports of wrapping tools, printed by a stand-in so that the tests need neither tool."""

import numpy as np
import pytest

from reference import Case
from tests.support import BACKENDS, parity, save_case

pytestmark = pytest.mark.thorough

REPORTING = """
import os, sys
sys.path.insert(0, {backends!r})
import independent
def run(model, feeds):
    os.write(2, {report!r}.encode())
    return independent.run(model, feeds)
"""
UNINITIALISED = """==2919== Conditional jump or move depends on uninitialised value(s)
==2919==    at 0x49E04DA: {frame}
==2919==  Uninitialised value was created by a heap allocation
==2919==    at 0x48417B4: malloc (in /usr/libexec/valgrind/vgpreload_memcheck-amd64-linux.so)
==2919==    by 0x49D80C0: {origin}
==2919==
"""
RACE = (
    "========= Warning: Race reported between Write access at 0x1f in k and Read access at 0x2f\n"
)


@pytest.mark.parametrize(
    ("report", "message"),
    [
        (
            UNINITIALISED.format(
                frame="Py_INCREF (object.h:502)", origin="_PyLong_New (longobject.c:161)"
            ),
            None,
        ),
        (UNINITIALISED.format(frame="xor (k.c:9)", origin="scratch (k.c:3)"), "Conditional jump"),
        (RACE, "Warning: Race reported"),
    ],
    ids=["CPython's own", "the target's", "a warning of a race"],
)
def test_which_reports_are_blamed_on_the_case(tmp_path, report, message):
    (tmp_path / "reporting.py").write_text(REPORTING.format(backends=str(BACKENDS), report=report))
    stored = save_case(tmp_path / "case", Case("BitwiseXor", 18, (np.ones(2, "int32"),) * 2))
    target = ("--target", "reporting.py:run", "--wrap", "env")
    ran = parity(tmp_path / "out", "replay", stored, *target)
    assert ran.status == bool(message), ran.text
    starts = [each.message.startswith(message) for each in ran.record.findings]
    assert starts == ([True] if message else [])
