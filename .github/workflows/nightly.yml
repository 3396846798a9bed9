name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  TARGET: ort-cpu
  BASELINE: baselines/ort-cpu.json
  FUZZ_SECONDS: 1200

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install ".[cpu]"
      - uses: actions/cache/restore@v6
        with:
          path: corpus
          key: corpus-${{ github.run_id }}
          restore-keys: corpus-
      # Findings fail the night in the report job, once. Only a run that could not start fails here.
      - name: Search
        env:
          SHARD: ${{ matrix.shard }}
        run: >-
          onnx-parity fuzz --target "$TARGET" --time "$FUZZ_SECONDS" --seed "$GITHUB_RUN_ID"
          --shard "$SHARD/4" --corpus corpus --baseline "$BASELINE" --out "runs/$SHARD"
          || test $? -eq 1
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: |
            runs
            corpus

  slow-tests:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install ".[cpu,dev,examples]"
      - run: pytest -n auto -m slow

  # For those with a GPU runner: set the repository variable GPU_RUNNER to its label.
  gpu:
    if: vars.GPU_RUNNER != ''
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install ".[cuda13]"
      - name: Search on the GPU
        run: >-
          onnx-parity fuzz --target cupy --time "$FUZZ_SECONDS" --corpus corpus --out runs/gpu
          || test $? -eq 1
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: shard-gpu
          path: |
            runs
            corpus

  report:
    needs: [fuzz, gpu]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: pip install .
      # Each artifact gets a folder of its own in shards, but a lone one is unpacked right there.
      - uses: actions/download-artifact@v8
        with:
          pattern: shard-*
          path: shards
      # Shards keep the same case under the same name, so each folder is taken whole from one.
      - name: Merge the corpora
        run: |
          shopt -s nullglob
          mkdir corpus
          for finding in shards/corpus/* shards/shard-*/corpus/*; do
            test -e "corpus/${finding##*/}" || mv "$finding" corpus/
          done
      - name: Merge the runs
        run: |
          shopt -s nullglob
          onnx-parity report shards/runs/* shards/shard-*/runs/* --out report
      - name: Summarise
        if: always()
        run: cat report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: report
          path: report
      - uses: actions/cache/save@v6
        if: always() && hashFiles('corpus/**') != ''
        with:
          path: corpus
          key: corpus-${{ github.run_id }}
