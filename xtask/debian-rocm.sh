#!/bin/sh
# Debian's ROCm 7 for the tests, without installing it. It needs a Debian host.
#
#   debian-rocm.sh fetch FOLDER           unpacks it there, from this machine's own mirror
#   debian-rocm.sh run FOLDER COMMAND...  runs a command on it
set -eu
action=$1 folder=$2
shift 2
libraries=$folder/root/usr/lib/x86_64-linux-gnu

fetch() {
    [ -e "$folder/complete" ] && return
    mirror=$(apt-get update --print-uris | sed -n "s|^'\(.*/debian\)/dists/.*|\1|p" | head -n 1)
    [ -n "$mirror" ] || { echo "apt knows no Debian mirror" >&2; exit 1; }
    mkdir -p "$folder/lists/partial" "$folder/debs/partial" "$folder/none"
    cd "$folder"
    : > status
    for suite in sid experimental; do
        echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
    done > sources.list
    set -- -qq --no-install-recommends -oDir::State::Lists="$PWD/lists" -oDir::State::status="$PWD/status" \
        -oDir::Cache="$PWD" -oDir::Cache::archives=debs \
        -oDir::Etc::sourcelist="$PWD/sources.list" -oDir::Etc::sourceparts="$PWD/none"
    apt-get "$@" update
    apt-get "$@" install --download-only -t experimental libamdhip64-7 libhiprtc7 libhiprtc-builtins7
    for package in debs/*.deb; do dpkg-deb -x "$package" root; done
    : > complete
}

# These libraries need a newer glibc than the host's. In a private mount namespace it can stand in for the host's, so
# that child processes get it too.
enter() {
    host=/usr/lib/x86_64-linux-gnu
    mount -t overlay -o "lowerdir=$libraries:$host" overlay "$host"
    export CUHIP_ROCM_PATH="$folder/root/usr"
    exec "$@"
}

case $action in
    fetch) fetch ;;
    run) exec unshare --map-root-user --mount sh "$0" enter "$folder" "$@" ;;
    enter) enter "$@" ;;
esac
