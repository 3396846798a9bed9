"""Measure how well, and how fast, the fuzzer finds faults. docs/benchmarks.md has the figures."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from benchmarks import mutation, throughput, together, transformers
from benchmarks.mutants import MUTANTS
from harness.errors import UsageError


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "benchmark", choices=("fuzzer", "mutants", "pairs", "groups", "transformers")
    )
    parser.add_argument("--match", default="", help="only mutants that have this in their name")
    parser.add_argument("--time", type=float, help="seconds for each search")
    parser.add_argument("--seed", type=int, action="append", help="repeatable; default: 1, 2, 3")
    parser.add_argument("--pack", type=int, help="for mutants: the most cases in one model")
    parser.add_argument("--out", type=Path, default=Path("parity-bench"), help="a folder for JSON")
    return parser.parse_args()


def _measure(asked: argparse.Namespace) -> dict[str, Any]:
    if asked.benchmark == "fuzzer":
        return throughput.run(asked.time or 60)
    if asked.benchmark == "transformers":
        return transformers.run((asked.seed or [1])[0])
    mutants, seeds = [each for each in MUTANTS if asked.match in each.name], asked.seed or [1, 2, 3]
    if not mutants:
        raise UsageError(f"no mutant has {asked.match!r} in its name; shorten --match")
    if asked.benchmark == "mutants":
        return mutation.run(mutants, seeds, asked.time or 30, asked.pack)
    stateless = [each for each in mutants if not each.needs_a_past]
    if asked.benchmark == "pairs":
        return together.pairs(stateless, seeds[0], asked.time or 15)
    return together.groups(stateless, seeds[0], asked.time or 60)


def main() -> int:
    asked = _arguments()
    try:
        document = _measure(asked)
    except UsageError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    asked.out.mkdir(parents=True, exist_ok=True)
    path = asked.out / f"{asked.benchmark}.json"
    path.write_text(json.dumps({"format": 1, **document}, indent=1) + "\n")
    print(f"Written to {path}")
    return int(bool(document.get("missed")))


if __name__ == "__main__":
    sys.exit(main())
