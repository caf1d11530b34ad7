# The quick tests on macOS and Windows. `.ci/run` covers Linux.
name: Other systems

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  quick-tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-15, python: "3.14" }
          - { os: macos-15-intel, python: "3.13" }
          - { os: windows-2025, python: "3.11" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      # The tests write their sample files without naming an encoding.
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: models-${{ runner.os }}-${{ hashFiles('src/erstwhile/system/pair_judge/base_model.py') }}
      - name: Install as a user does, without the lock
        run: python -m pip install ".[test]"
      - name: Run the quick tests
        run: python -m pytest -n auto --dist worksteal
