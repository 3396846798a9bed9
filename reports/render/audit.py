"""How an audited model's nodes fared, in plain words."""

from collections import Counter
from collections.abc import Sequence

from reports.record.run import AuditedNode, Record
from reports.render.wording import count

RIGHT, ASSUMED, OPTIMISED_AWAY = "right on the device", "right under assumptions", "optimised away"
WRONG, NOT_TESTED = "wrong", "not tested"
# A node has one of these only if its results were held to the reference's.
JUDGED = (RIGHT, ASSUMED, OPTIMISED_AWAY, WRONG)


def counts(record: Record) -> list[str]:
    """A sentence for each audit in the record."""
    audits = [run for run in record.runs if run.command == "audit" and run.is_complete]
    return [f"{_counts(run.nodes)}{f' on {run.label}' if audits[1:] else ''}." for run in audits]


def _counts(nodes: Sequence[AuditedNode]) -> str:
    statuses = Counter(node.status for node in nodes)
    judged, wrong = sum(statuses[each] for each in JUDGED), statuses[WRONG]
    return (
        f"{judged:,} of {count(len(nodes), 'node')} judged: {judged - wrong:,} right, "
        f"{wrong:,} wrong, {len(nodes) - judged:,} not judged"
    )
