"""A run on a software adapter is never shown as a run on a GPU."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from reports.record.files import converted
from reports.record.finding import TargetInfo
from reports.render import exports
from reports.render.commands import replay_command
from reports.render.job_summary import job_summary
from reports.render.junit import junit
from reports.render.support_table import support_table
from reports.render.wording import SOFTWARE_NOTICE
from reports.run_directory import page
from tests.known_cases import BY_ID, case_of
from tests.reports.findings import NASTY, finding, record, target
from tests.support import execute

ON_GPU = target("ort-webgpu", provider="WebGpuExecutionProvider", environment={"DRIVER": NASTY})
SOFTWARE = replace(ON_GPU, is_software=True)
CASE = case_of(BY_ID["pad-wrap-plain"])


@pytest.mark.parametrize("on", [SOFTWARE, ON_GPU], ids=["software", "gpu"])
def test_every_report_says_so(on):
    made = finding(CASE, on)
    texts = [each.decode() for each in exports.of_finding(made).values()]
    texts += [render(record(made)) for render in (job_summary, support_table)]
    texts += [render(record(made), Path()) for render in (junit, page)]
    assert [SOFTWARE_NOTICE in each for each in texts] == [on.is_software] * 7


def test_it_is_another_target_than_the_gpu():
    assert len(record(finding(CASE, ON_GPU), finding(CASE, SOFTWARE, "b")).by_target()) == 2


def test_a_target_is_stored_whole():
    on = replace(SOFTWARE, provider_device=2, always_rewrites=True)
    assert converted(json.loads(json.dumps(asdict(on))), TargetInfo) == on


def test_a_variable_stays_text_in_the_replay_command(tmp_path):
    pasted = replay_command(finding(CASE, SOFTWARE), "f")
    variables = pasted[: pasted.index("' ", pasted.rindex("\\")) + 1]
    assert execute(["bash", "-c", f"{variables} printenv DRIVER"], tmp_path).text == f"{NASTY}\n"
    with pytest.raises(ValueError, match="not the name of an environment variable"):
        converted(asdict(SOFTWARE) | {"environment": {"false; A": ""}}, TargetInfo)
