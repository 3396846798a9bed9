"""What a correct kernel may do beyond rounding each step of a formula to its working type."""

from collections.abc import Iterable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Allowance:
    """Runs store the `id`, and users type it."""

    id: str
    text: str


ONE_PASS_VARIANCE = Allowance("one-pass-variance", "a variance as E[x²] - E[x]²")
TRANSFORMS = Allowance("transforms", "a convolution by Winograd's method or by FFT")
APPROXIMATION = Allowance("absolute-error", "a function that is only accurate near 1")
LATE_SHIFT = Allowance("late-shift", "LogSoftmax as x - (max + log of the sum)")
RUNNING_SUM = Allowance("running-sum", "a window's sum from the one before it")
REGROUPING = Allowance("regrouping", "scales and biases moved between nodes")
EXCESS_PRECISION = Allowance("excess-precision", "the rounding of a Cast to 16 bits left out")
STEPS_IN_16_BITS = Allowance("16-bit-steps", "each step rounded to 16 bits")
FLUSH_IN_16_BITS = Allowance("16-bit-flush", "float16 subnormals as zero")
TF32 = Allowance("tf32", "float32 factors cut to TF32")
SUMS_IN_16_BITS = Allowance("16-bit-sums", "an accumulator of 16 bits")
FLOAT64_AS_FLOAT32 = Allowance("float64-as-float32", "float64 computed in float32")
SHADER_FUNCTIONS = Allowance("shader-functions", "functions only as accurate as WGSL demands")

# Every target may use the first. A result that needs one of the others is imprecise, unless the
# target has declared it.
ALGORITHMS = (
    FLUSH_IN_16_BITS,
    STEPS_IN_16_BITS,
    ONE_PASS_VARIANCE,
    TRANSFORMS,
    APPROXIMATION,
    LATE_SHIFT,
    RUNNING_SUM,
    REGROUPING,
    EXCESS_PRECISION,
)
NARROWER = (TF32, SUMS_IN_16_BITS, FLOAT64_AS_FLOAT32, SHADER_FUNCTIONS)
ALLOWANCES = {each.id: each for each in (*ALGORITHMS, *NARROWER)}


@dataclass(frozen=True)
class Profile:
    """The `declared` allowances always hold. The `tolerated` ones hold only for the elements whose
    interval they leave narrow enough to tell something."""

    declared: frozenset[Allowance] = frozenset()
    tolerated: frozenset[Allowance] = frozenset()

    @property
    def allowances(self) -> frozenset[Allowance]:
        return self.declared | self.tolerated

    def only(self, allowance: Allowance) -> "Profile":
        return Profile(self.declared & {allowance}, self.tolerated & {allowance})


STRICT = Profile()
USUAL = Profile(tolerated=frozenset(ALGORITHMS))
# What is outside even this is wrong, and not a matter of precision.
NARROWEST = Profile(declared=frozenset(ALLOWANCES.values()))


def profile_of(declared: Iterable[str]) -> Profile:
    """That of a target which declares the allowances with these ids."""
    for name in (each for each in declared if each not in ALLOWANCES):
        choices = ", ".join(each.id for each in NARROWER)
        raise ValueError(f"unknown precision {name!r}; choose from {choices}")
    return Profile(frozenset(ALLOWANCES[name] for name in declared), USUAL.tolerated)


@dataclass(frozen=True)
class Permissions:
    """Says whether an allowance holds, and notes which were asked for: only those can make a
    difference to a result."""

    granted: frozenset[Allowance]
    asked: set[Allowance] = field(default_factory=set)

    def __call__(self, allowance: Allowance) -> bool:
        self.asked.add(allowance)
        return allowance in self.granted
