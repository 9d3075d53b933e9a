# shellcheck shell=bash
# Shared by the builds of scripts/test-builds. Each has a folder of its own in the cache.

# shellcheck source=../../scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

work="$MODELWHY_CACHE/builds/$(basename "$0")"
mkdir -p "$work"

# Unoptimized, since only what compiles and runs is in question. Any warning is an error.
configure() {
  cmake -S . -B "$work/build" -G Ninja --fresh --log-level=WARNING \
    -D CMAKE_COMPILE_WARNING_AS_ERROR=ON "$@"
}

build() { cmake --build "$work/build" -- -k 0; }

# The tests that reach each library, and the seeded random programs.
test_build() {
  MODELWHY="$work/build/modelwhy" pytest --numprocesses logical tests/stacks tests/fuzz \
    tests/cli/test_{check,hostile_evidence,wrong_files}.py tests/report/test_html.py \
    tests/coreml/test_coreml_{bad_input,random,reading,records,size,writing}.py \
    tests/executorch/test_{recordings,releases,movement}.py
}

# apt-get, with the system's sources of packages of TYPE (deb or deb-src), but none of its state.
own_apt() {
  local type="$1" file
  shift
  mkdir -p "$work"/apt/{sources,lists/partial,archives/partial}
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources; do
    [[ ! -f "$file" ]] || sed -E "s/^(Types: )?deb\b/\1$type/" "$file" >"$work/apt/sources/${file##*/}"
  done
  apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$work/apt/sources" \
    -o Dir::State="$work/apt" -o Dir::State::status=/dev/null -o Dir::Cache="$work/apt" \
    -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=1 "$@"
}
