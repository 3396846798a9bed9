"""The requirements, and the nightly workflow's shell steps."""

import re
import textwrap
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support import ROOT, execute


def test_what_a_user_installs_has_a_lower_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [some for name, some in project["optional-dependencies"].items() if name != "dev"]
    for each in (Requirement(text) for some in (project["dependencies"], *extras) for text in some):
        assert ">=" in {bound.operator for bound in each.specifier}, each


def nightly_step(name):
    workflow = (ROOT / ".github" / "workflows" / "nightly.yml").read_text()
    found = re.search(rf"- name: {name}\n( +)run: (?:\|\n((?:\1 .*\n)+)|(.*))", workflow)
    return textwrap.dedent(found[2] or found[3])


@pytest.mark.parametrize(
    "artifacts",
    # download-artifact gives each artifact a folder of its own, unless only one matches.
    [["shards"], ["shards/shard-1", "shards/shard-gpu"]],
    ids=["one", "two"],
)
def test_the_nightly_report_finds_every_shard(tmp_path, artifacts):
    runs = [f"{folder}/runs/{number}" for number, folder in enumerate(artifacts)]
    findings = [f"{folder}/corpus/fault-{number}" for number, folder in enumerate(artifacts)]
    for each in (*runs, *findings):
        (tmp_path / each).mkdir(parents=True)

    def run(name):
        script = 'onnx-parity() { echo "$@"; }\n' + nightly_step(name)
        return execute(["bash", "-ec", script], tmp_path)

    assert run("Merge the corpora").status == 0
    assert len(list((tmp_path / "corpus").iterdir())) == len(findings)
    assert run("Merge the runs").text.split() == ["report", *runs, "--out", "report"]
