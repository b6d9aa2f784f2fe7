name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # PyPI's Linux torch brings several GB of CUDA libraries that no runner can use.
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  checks:
    name: Lint, types, tests, docs and the wheel, on Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run

  slow:
    name: Long compiles and learning, with the specs of every env on every backend
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: sudo apt-get update -q && sudo apt-get install -qy libegl1 libegl-mesa0 libgl1-mesa-dri libosmesa6
      - run: ./run pytest -m slow
