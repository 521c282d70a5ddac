# shellcheck shell=bash
# Shared by the scripts in this folder.

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
export CMAKE_BUILD_PARALLEL_LEVEL
# These would let a check pass on something other than what was just installed.
unset PYTHONPATH CONDIST_ISA

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

# Installs those of the given Debian packages that are missing.
need() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# Makes a virtual environment for the tools, and puts it first on the path.
enter_venv() {
  python3 -c 'import ensurepip' 2>/dev/null || need python3 python3-venv python3-dev
  python3 -m venv "$work/venv"
  export PATH="$work/venv/bin:$PATH"
}
