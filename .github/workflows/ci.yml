# This workflow passes actionlint, and has not run on GitHub. All that it does is in scripts that run on any machine.
name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: tests, script: .ci/run}
          - {name: packages, script: scripts/check_packages}
    steps:
      - uses: actions/checkout@v5
      - name: Install the shells whose completion is tested
        if: matrix.name == 'tests'
        run: sudo apt-get update && sudo apt-get install --yes fish zsh
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/ccache
            ~/.cache/opweave/cases
            ~/.cache/opweave/tidy
          key: ${{ matrix.name }}-${{ github.sha }}
          restore-keys: ${{ matrix.name }}-
      - run: ${{ matrix.script }}
      - if: matrix.name == 'packages'
        uses: actions/upload-artifact@v4
        with:
          name: packages
          path: dist/
          if-no-files-found: error
