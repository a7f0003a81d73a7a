# Sourced by the other scripts. `set_up export|torchscript|tests|benchmarks [PIN...]` installs what environment.yml lists
# for that purpose and the further pins, unless they are there already, and puts them on the PATH. Messages go to
# standard error.
#
# OPWEAVE_ENV   where the environment lives (default: ~/.cache/opweave/env)
# OPWEAVE_JOBS  how many processes to run at once (default: one for each core)

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/opweave
prefix=$(realpath -m "${OPWEAVE_ENV:-$cache/env}")
jobs=${OPWEAVE_JOBS:-$(env -u OMP_NUM_THREADS nproc)}

# pins PURPOSE: one a line. conda's are NAME=VERSION[=BUILD], and pip's NAME==VERSION.
pins() {
  local -A end=([export]='/# for: torchscript$/' [torchscript]='/# for: tests$/'
    [tests]='/# for: benchmarks$/' [benchmarks]='$')
  sed -n "1,${end[$1]}s/^ *- \([^ ]*=[^ ]*\).*/\1/p" "$root/environment.yml"
}

is_installed() {
  local name version build
  if [[ $1 == *==* ]]; then
    name=${1%==*}
    compgen -G "$prefix/lib/python3*/site-packages/${name//-/_}-${1#*==}.dist-info" >/dev/null
  else
    IFS='=' read -r name version build <<<"$1"
    compgen -G "$prefix/conda-meta/$name-$version-${build:-*}.json" >/dev/null
  fi
}

# Prints the path of micromamba, mamba or conda. With none of them, py-rattler from PyPI fetches micromamba.
package_manager() {
  local tool=$cache/bootstrap
  type -P micromamba || type -P mamba || type -P conda || {
    if [[ ! -x $tool/micromamba/bin/micromamba ]]; then
      echo "opweave: fetching micromamba into $tool" >&2
      local pip=(python3 -m pip)
      if ! "${pip[@]}" --version &>/dev/null; then
        pip=("$tool/venv/bin/python" -m pip)
        python3 -m venv "$tool/venv" >&2 || {
          echo "opweave: install micromamba, mamba, conda, or Python 3.10 or later with pip" >&2
          return 1
        }
      fi
      PIP_ROOT_USER_ACTION=ignore "${pip[@]}" install --quiet --upgrade --target "$tool/rattler" py-rattler==0.30.0 >&2 || return
      PYTHONPATH=$tool/rattler python3 "$root/scripts/bootstrap.py" "$tool/micromamba" >&2 || return
    fi
    echo "$tool/micromamba/bin/micromamba"
  }
}

install_missing() {
  local pin conda_pins=() pip_pins=() conda_is_missing=false manager action=install
  while read -r pin; do
    if [[ $pin == *==* ]]; then
      is_installed "$pin" || pip_pins+=("$pin")
    else
      conda_pins+=("$pin")
      is_installed "$pin" || conda_is_missing=true
    fi
  done < <(pins "$1"; for pin in "${@:2}"; do echo "$pin"; done)
  if $conda_is_missing; then
    manager=$(package_manager)
    echo "opweave: installing the packages for $1 into $prefix" >&2
    [[ -d $prefix/conda-meta ]] || action=create
    "$manager" "$action" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${conda_pins[@]}"
  fi
  if ((${#pip_pins[@]})); then
    "$prefix/bin/python" -m pip install --quiet --root-user-action=ignore "${pip_pins[@]}"
  fi
}

set_up() {
  mkdir -p "$(dirname "$prefix")"
  (
    flock 9
    install_missing "$@"
  ) 9>"$prefix.lock" >&2 </dev/null
  export PATH=$prefix/bin:$PATH CMAKE_PREFIX_PATH=$prefix CC=$prefix/bin/gcc CXX=$prefix/bin/g++
  # Relative paths let every clone share one cache.
  export CMAKE_C_COMPILER_LAUNCHER=ccache CMAKE_CXX_COMPILER_LAUNCHER=ccache
  export CCACHE_BASEDIR=$root CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1
  # Two environments can have the same compiler over different versions of glibc, which ccache would not tell apart.
  export CCACHE_NAMESPACE=$prefix
  export OPWEAVE=$root/build/release/bin/opweave PYTHONPATH=$root/tests:$root/python OPWEAVE_JOBS=$jobs
}

# Wheels are built in an environment beside that one, against the oldest glibc that PyTorch's own wheels run on.
oldest_glibc=2.28
set_up_for_wheels() {
  prefix=$(realpath -m "$prefix-wheels")
  export OPWEAVE_ENV=$prefix
  set_up torchscript "sysroot_linux-64=$oldest_glibc" auditwheel==6.8.2 build==1.6.1 "$@"
}

# build PRESET [TARGET | -DVARIABLE=VALUE]...: says nothing if there is nothing to do.
build() {
  local preset=$1 folder=$root/build/$1 argument settings=() targets=()
  for argument in "${@:2}"; do
    if [[ $argument == -* ]]; then settings+=("$argument"); else targets+=("$argument"); fi
  done
  mkdir -p "$folder"
  (
    flock 9
    # libtorch may have been installed since CMake looked for it.
    if [[ ! -f $folder/build.ninja ]] || ((${#settings[@]})) ||
      { [[ -e $prefix/lib/libtorch_cpu.so ]] && grep -q 'LIBTORCH.*-NOTFOUND' "$folder/CMakeCache.txt"; }; then
      cmake -S "$root" --preset "$preset" --log-level=WARNING "${settings[@]}"
    fi
    ninja -C "$folder" -j "$jobs" "${targets[@]}" | sed -uE '/^ninja: (Entering|no work)|Re-checking globbed/d'
  ) 9>"$folder.lock" >&2 </dev/null
}
