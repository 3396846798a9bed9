"""The rule that a finding breaks."""

from reference.answer import SCHEMA, Rule
from reference.graph.evaluation import evaluate
from reference.traits import About, trait
from reports.record.cause import GAPS
from reports.record.finding import Finding
from reports.record.symptom import REWRITTEN_WRONGLY, VARIES, Symptom
from reports.render import conditions
from reports.render.wording import listing

_NO_CRASH = "No case may crash or hang a runtime."
_NO_PAST = "A result depends on the model and its inputs, and not on what ran before."
_NO_CHANCE = (
    "Its result must be right on every run. A race is the usual cause, or an output "
    "that comes from a memory pool and is not written in full."
)
_ON_DEVICE = "It was to run on the target's own device."


def _of_result(finding: Finding) -> list[Rule]:
    """A graph's own rule is all that an optimiser breaks. Otherwise its subject's matters too."""
    case, own = finding.case, finding.answer.rule
    if not case.is_graph or own.kind != "defined":
        return [own]
    if finding.causes[0].symptom.text == REWRITTEN_WRONGLY.text or finding.needs_optimiser:
        return [own]
    return [own, evaluate(case.alone).rule]


def _allowed(finding: Finding) -> str:
    """The refused types, rank or mode, if those are what the refusal needs."""
    cause = finding.causes[0]
    names = [name for name in conditions.telling_settings(cause) if name in finding.settings]
    traits = [each for each in cause.needs if trait(each).about is not About.OPTIONAL_INPUT]
    named = [n for n in names if n in ("rank", "mode") or n.endswith("type")]
    if traits or not named:
        return ""
    settings = listing([f"{name} {finding.settings[name]}" for name in named])
    return f"{finding.op} at opset {finding.case.opset} allows {settings}."


def rule(finding: Finding) -> str:
    if finding.foreign:
        return "Not known to this release."
    kind, symptom = f"The case is {finding.answer.kind}", finding.causes[0].symptom
    if finding.verdict in ("crash", "timeout"):
        return f"{_NO_CRASH} {kind}."
    if finding.verdict == "opset-hole":
        return f"{kind}. What runs on the device at one opset should do so at a later one too."
    if finding.verdict in GAPS:
        return f"{kind}. {_ON_DEVICE}"
    if Symptom(symptom.text).needs_a_past:
        return f"{kind}. {_NO_PAST}"
    if symptom == VARIES:
        return f"{kind}. {_NO_CHANCE}"
    if finding.verdict == "refused" and finding.answer.kind == "defined":
        kind += ", so it must not be refused"
        if allowed := _allowed(finding):
            return f"{kind}. {allowed} This rests on {SCHEMA}."
    rules = _of_result(finding)
    return f"{kind}. {' '.join(each.text for each in rules)} This rests on {rules[-1].basis}."
