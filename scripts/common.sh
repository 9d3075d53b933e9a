# Shared by the other scripts, which source it.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export MODELWHY_CACHE="${MODELWHY_CACHE:-$HOME/.cache/modelwhy}"
export CCACHE_BASEDIR="$PWD" CCACHE_NOHASHDIR=1 # so that another checkout reuses the objects
venv="$MODELWHY_CACHE/venv"

install_packages() {
  local missing=() package
  for package in "$@"; do
    [[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "Installing ${missing[*]}" >&2
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
    "${missing[@]}" >/dev/null
}
