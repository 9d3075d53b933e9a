# shellcheck shell=bash
# Shared by the other scripts, which source it.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export MODELWHY_CACHE="${MODELWHY_CACHE:-$HOME/.cache/modelwhy}"
export CCACHE_BASEDIR="$PWD" CCACHE_NOHASHDIR=1 # so that another checkout reuses the objects
venv="$MODELWHY_CACHE/venv"
export PATH="$venv/bin:$PATH"
# Importing PyTorch takes three times as long without its bytecode.
export PYTHONPYCACHEPREFIX="$MODELWHY_CACHE/bytecode"
unset PYTHONDONTWRITEBYTECODE

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_packages() {
  local missing=() package
  for package in "$@"; do
    [[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ! command -v apt-get >/dev/null || ! as_root true 2>/dev/null; then
    echo "Cannot install Debian's ${missing[*]}: that takes apt-get, and root or sudo" >&2
    return 1
  fi
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq &&
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
      "${missing[@]}" >/dev/null
}

# Runs a script of tests/ with the tests' modules at hand.
campaign() {
  local tests="$PWD/tests"
  OMP_NUM_THREADS=1 PYTHONPATH="$PWD/benchmarks:$tests/devices:$tests/executorch:$tests/releases" \
    python "$@"
}

# Installs the packages that a file like cmake/pins/conda-forge.txt names, and prints their folder.
conda_forge() {
  cmake --log-level=WARNING -D MODELWHY_PYTHON="$venv/bin/python" -D pins="$PWD/$1" \
    -P cmake/fetch.cmake
}

# Runs the command PREFIX + NAME for each name, even after a failure, and lists the outcomes.
run_each() {
  local prefix="$1" name start outcome outcomes=() status=0
  shift
  for name in "$@"; do
    start=$SECONDS outcome=passed
    "$prefix$name" || outcome=FAILED status=1
    outcomes+=("$name: $outcome in $((SECONDS - start)) s")
  done
  printf '%s\n' "${outcomes[@]}"
  return $status
}
