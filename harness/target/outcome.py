"""What a target did with one case, before anyone has judged it."""

from dataclasses import dataclass
from typing import Literal

from reference.answer import Outputs

Status = Literal["output", "error", "unsupported", "fallback", "crash", "timeout", "not run"]


@dataclass(frozen=True, eq=False)
class Outcome:
    """`fault` is wrong behaviour that `outputs` do not show. With `rewritten`, the node was folded
    or fused away. `at_load` marks an error from before the model was given its feeds."""

    status: Status
    outputs: Outputs = ()
    message: str = ""
    fault: str = ""
    rewritten: bool = False
    at_load: bool = False
    stderr: str = ""
    seconds: tuple[float, ...] = ()
    is_unbound: bool = False
    # Of a huge case, whose `outputs` are only samples.
    shapes: tuple[tuple[int, ...], ...] = ()

    @property
    def is_load_error(self) -> bool:
        return self.status == "error" and self.at_load
