"""Wrong variants of the independent backend, to measure how fast the fuzzer finds faults.

Each is a target: `--target benchmarks.planted.movement:slice_bounds_in_32_bits`. `python -m
benchmarks.planted` fuzzes them all. A fault that the fuzzer misses stays as it is; mend the
generator.
"""
