"""Running and judging. `harness.api` is the public face; other submodules are internal."""
