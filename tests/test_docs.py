"""The manual's examples run, and its links lead somewhere."""

import re
import sys

import pytest

from harness.cli.options import read_baseline
from tests.examples_of import FENCE
from tests.support import ROOT, execute

pytestmark = pytest.mark.thorough

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The examples of ci.md make whole runs, one after another.
WITH_EXAMPLES = [
    pytest.param(each, id=each.name, marks=[pytest.mark.slow] if each.name == "ci.md" else [])
    for each in PAGES
    if FENCE.search(each.read_text())
]


@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_examples(tmp_path, page):
    ran = execute([sys.executable, "-P", ROOT / "tests" / "examples_of.py", page], tmp_path)
    assert ran.status == 0, ran.text


def test_links():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("[!.]*/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
                ]


def test_the_baselines_shown_and_shipped_open():
    shown = re.search(r"```json\n(.*?)```", (ROOT / "docs" / "formats.md").read_text(), re.DOTALL)[
        1
    ]
    assert len(read_baseline(ROOT, shown.encode()).supported) == 8
    assert read_baseline(ROOT / "baselines" / "ort-cpu.json").entries
