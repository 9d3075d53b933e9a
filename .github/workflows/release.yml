# Builds a wheel for each platform, tries it on a machine that did not build it, and, for a tag,
# attaches the wheels to a draft release.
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
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - run: |
          scripts/setup --packages
          apt-get install -qq python3-venv
          python3 -m venv /tools
          /tools/bin/pip install auditwheel patchelf
          /tools/bin/pip wheel --verbose --wheel-dir build/raw .
          # This gives the manylinux tag. The libraries are bundled already, but auditwheel does not
          # see that libzip finds its own two through the executable's RPATH.
          PATH="/tools/bin:$PATH" auditwheel repair --exclude 'libcrypto*' --exclude 'libbz2*' \
            --wheel-dir dist build/raw/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
          path: dist/*.whl

  macos:
    runs-on: macos-14
    env:
      MACOSX_DEPLOYMENT_TARGET: "14.0" # that of ExecuTorch's libraries
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: |
          scripts/setup --packages
          pip install delocate
          CMAKE_PREFIX_PATH="$(brew --prefix protobuf@21)" pip wheel --verbose --wheel-dir build/raw .
          delocate-wheel --wheel-dir dist build/raw/*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-macos-14
          path: dist/*.whl

  try:
    needs: [linux, macos]
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-14]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          sparse-checkout: examples
      - uses: actions/setup-python@v5
        with:
          python-version: "3.10"
      - uses: actions/download-artifact@v4
        with:
          name: wheel-${{ matrix.runner }}
      - run: |
          pip install ./*.whl
          modelwhy examples/vocoder.pte
          modelwhy fix examples/vocoder.pte -o fast.pte

  release:
    if: github.ref_type == 'tag'
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" ./*.whl --draft --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
