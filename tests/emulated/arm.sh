#!/bin/sh
# Unpacks Debian's Python for aarch64, which `make test-arm` runs under qemu-user.
# Usage: tests/emulated/arm.sh FOLDER
set -eu

root=$(realpath -m "$1")/root
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Created-By: Packages' | head -n 1)
rm -rf "$root.partial"
mkdir -p "$root.partial"
mmdebstrap --quiet --variant=extract --architectures=arm64 --skip=check/qemu --include=python3,libstdc++6 \
    bookworm "$root.partial" "${mirror:?this host has no Debian mirror; run apt-get update}"
mv "$root.partial" "$root"
