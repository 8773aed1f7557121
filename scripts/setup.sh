# shellcheck shell=bash disable=SC2034 # the scripts that source this one use its variables
# What scripts/serve, scripts/test and the images share. It prints only to standard error.
#
# ARRAYD_BUILD_DIR  where to build; default build/ in the repository

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_dir=$(realpath -m "${ARRAYD_BUILD_DIR:-$root/build}")
# The CUDA toolkit is not among them: Meson builds that backend where it finds one.
server_packages=(
    build-essential meson ninja-build pkg-config
    libcjson-dev libgnutls28-dev libmicrohttpd-dev libzip-dev libzmq3-dev
)
cpu_packages=(libfftw3-dev liblapacke-dev libopenblas-dev)
build_packages=("${server_packages[@]}" "${cpu_packages[@]}")

say() {
    printf '==> %s\n' "$*" >&2
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        say "there is no sudo; as root, run: $*"
        return 1
    fi
}

# Installs those of the named Debian packages that are missing.
install_packages() {
    local package missing=()

    if ! command -v dpkg-query >/dev/null; then
        say "not Debian or Ubuntu; assuming that the equivalents of these are installed: $*"
        return
    fi
    for package; do
        dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null |
            grep -qx installed || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "installing ${missing[*]}"
    # One unreachable source fails the update, though the others may have all that is needed.
    as_root apt-get update -qq >&2 || true
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}" </dev/null >&2
}

# configure DIRECTORY [MESON_OPTION...]
configure() {
    local directory=$1
    shift

    if [[ ! -f $directory/build.ninja ]]; then
        meson setup "$directory" "$root" "$@" >&2
    elif (($#)); then
        meson configure "$directory" "$@" >&2
    fi
}
