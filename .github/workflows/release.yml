# Builds a wheel for each platform, tries it on a machine that did not build it, and, for a tag,
# attaches the wheels that worked to a draft release. One platform's failure stops no other.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: debian:12
    steps:
      - uses: actions/checkout@v7
      - run: |
          apt-get update -qq
          apt-get install -qq --no-install-recommends ca-certificates g++ python3-venv
          scripts/wheel
      - uses: actions/upload-artifact@v7
        with:
          name: built-${{ matrix.runner }}
          path: dist/*.whl
          if-no-files-found: error

  macos:
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - run: scripts/wheel
      - uses: actions/upload-artifact@v7
        with:
          name: built-macos-15
          path: dist/*.whl
          if-no-files-found: error

  try:
    needs: [linux, macos]
    if: ${{ !cancelled() }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v7
        with:
          sparse-checkout: examples
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v8
        with:
          name: built-${{ matrix.runner }}
      - run: |
          pip install ./*.whl
          modelwhy examples/vocoder.pte
          modelwhy fix examples/vocoder.pte -o fast.pte
      - uses: actions/upload-artifact@v7
        with:
          name: tried-${{ matrix.runner }}
          path: "*.whl"

  release:
    needs: try
    if: ${{ !cancelled() && github.ref_type == 'tag' }}
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          pattern: tried-*
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" ./*.whl --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
