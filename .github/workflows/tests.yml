# This workflow has never been run. It has only been checked with actionlint.
name: tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    # Weekly, because a dependency's new release can break a program that has not changed.
    - cron: "0 5 * * 1"

permissions:
  contents: read

jobs:
  test:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v5
      - uses: astral-sh/setup-uv@v7
        with:
          python-version: ${{ matrix.python }}
          activate-environment: true
      - name: Provide a display and OpenGL
        uses: pyvista/setup-headless-display-action@v4
        with:
          qt: true
      - run: uv pip install --torch-backend cpu --editable ".[qt,dev]"
      - run: napari-pupil check
      - run: tox -e tests
      - name: Lint, types, the newest releases and the floors
        if: matrix.os == 'ubuntu-latest' && matrix.python == '3.11'
        run: |
          uv python install 3.14
          tox -e lint,types,newest,floors --skip-missing-interpreters false
          python scripts/resolve_platforms.py
