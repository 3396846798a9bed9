"""What a run was asked to do."""

from dataclasses import dataclass, field

from harness.cli.flags import Flags
from harness.target.targets import Target, parse_target
from reports.record import baseline
from reports.record.baseline import Baseline
from strategies.selection import Selection, select


@dataclass(frozen=True)
class Policy:
    """Which verdicts fail a run, beyond those that always do."""

    strict: bool = False
    require_device: bool = False
    baseline: Baseline = field(default_factory=Baseline)


@dataclass(frozen=True)
class Options:
    target: Target
    selection: Selection = field(default_factory=Selection)
    policy: Policy = field(default_factory=Policy)
    shrink_seconds: float = 10


def parse_options(flags: Flags) -> Options:
    known = baseline.read(flags.baseline) if flags.baseline else Baseline()
    return Options(
        parse_target(flags),
        select(flags.op or (), flags.opset or (), flags.type or (), flags.mode or ()),
        Policy(flags.strict, flags.require_device, known),
        (120 if flags.wrap else 10) if flags.shrink_time is None else flags.shrink_time,
    )
