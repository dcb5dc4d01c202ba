#!/bin/sh
# Debian's ROCm 7 for the tests, without installing it. It needs a Debian host.
#
#   debian-rocm.sh fetch FOLDER [PACKAGE...]  unpacks HIP and those packages there, from this machine's own mirror
#   debian-rocm.sh headers FOLDER PACKAGE...  unpacks those packages alone, without what they depend on
#   debian-rocm.sh run FOLDER COMMAND...      runs a command on it
set -eu
action=$1 folder=$2
shift 2
libraries=$folder/root/usr/lib/x86_64-linux-gnu

apt() {
    apt-get -qq --no-install-recommends -t experimental -oDir::State::Lists="$PWD/lists" \
        -oDir::State::status="$PWD/status" -oDir::Cache="$PWD" -oDir::Cache::archives=debs \
        -oDir::Etc::sourcelist="$PWD/sources.list" -oDir::Etc::sourceparts="$PWD/none" "$@" >&2
}

# Runs apt's command $1 on those of the other arguments that are not there yet, and unpacks what comes.
unpack() {
    command=$1 missing=
    shift
    mkdir -p "$folder/lists/partial" "$folder/debs/partial" "$folder/none" "$folder/have"
    cd "$folder"
    exec 9> lock
    flock 9
    for package; do [ -e "have/$package" ] || missing="$missing $package"; done
    [ -n "$missing" ] || return 0
    mirror=$(apt-get update --print-uris | sed -n "s|^'\(.*/debian\)/dists/.*|\1|p" | head -n 1)
    [ -n "$mirror" ] || { echo "apt knows no Debian mirror" >&2; exit 1; }
    : > status
    for suite in sid experimental; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
    done > sources.list
    echo "Fetching from Debian:$missing" >&2
    apt -t '' update
    apt $command $missing || {
        echo "Debian's sid and experimental do not have all of:$missing. Their names change with ROCm's releases," \
            "so look up the current ones, and correct this script or \`packages\` in mapping/*/library.toml." >&2
        exit 1
    }
    for file in *.deb debs/*.deb; do
        [ -e "$file" ] && [ ! -e "have/${file##*/}" ] || continue
        dpkg-deb -x "$file" root
        : > "have/${file##*/}"
    done
    for package in $missing; do : > "have/$package"; done
}

# These libraries need a newer glibc than the host's. In a private mount namespace it can stand in for the host's, so
# that child processes get it too.
enter() {
    host=/usr/lib/x86_64-linux-gnu
    # MIOpen's compiler opens HIP by a name that only the development package has.
    links=$folder/none
    mount -t tmpfs links "$links"
    ln -s "$libraries/libamdhip64.so.7" "$links/libamdhip64.so"
    mount -t overlay -o "lowerdir=$links:$libraries:$host" overlay "$host"
    export CUHIP_ROCM_PATH="$folder/root/usr"
    exec "$@"
}

case $action in
    fetch) unpack "install --download-only" libamdhip64-7 libhiprtc7 libhiprtc-builtins7 "$@" ;;
    headers) unpack download "$@" ;;
    run) exec unshare --map-root-user --mount sh "$0" enter "$folder" "$@" ;;
    enter) enter "$@" ;;
esac
