"""The graphs that optimisers look for, and graphs that nearly are those.

Baselines hold digests of the graphs that `check` draws from these patterns, in this order. So a new
pattern belongs at the end, and a change to one makes that evidence stale.
"""

from strategies.patterns import algebra, fusions, movement, quantized, spelled, structure
from strategies.patterns.sketch import Pattern

PATTERNS = {
    each.name: each
    for module in (fusions, movement, algebra, spelled, quantized, structure)
    for each in vars(module).values()
    if isinstance(each, Pattern)
}
